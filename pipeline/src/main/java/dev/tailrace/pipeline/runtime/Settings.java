package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.BatchLimits;

/**
 * How a pipeline runs.
 *
 * @param maxFailures how often in a row an activity may fail before the pipeline gives up
 */
public record Settings(String name, BatchLimits batch, int maxFailures) {}
