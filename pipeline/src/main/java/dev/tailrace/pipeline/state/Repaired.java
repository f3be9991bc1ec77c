package dev.tailrace.pipeline.state;

import java.util.List;

/**
 * The last time that {@code verify} found a mirror wrong, and put it right.
 *
 * @param atMillis since 1970
 * @param differences the keys that differed, if they could be counted
 * @param changelogs the sinks that keep a changelog of the table; a change that the source never
 *     logged is missing there too
 */
public record Repaired(long atMillis, long differences, List<String> changelogs) {}
