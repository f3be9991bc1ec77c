/** Drives one source and its sinks. Every part is a step that a thread or the simulator calls. */
@NullMarked
package dev.tailrace.pipeline.runtime;

import org.jspecify.annotations.NullMarked;
