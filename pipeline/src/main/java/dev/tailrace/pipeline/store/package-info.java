/**
 * What several sinks need: safe names, durable files, SQL, and batches that wait for their commit.
 */
@NullMarked
package dev.tailrace.pipeline.store;

import org.jspecify.annotations.NullMarked;
