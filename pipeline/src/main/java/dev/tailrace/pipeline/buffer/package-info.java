/** The buffering stage, for work that must see all its input before it gives any output. */
@NullMarked
package dev.tailrace.pipeline.buffer;

import org.jspecify.annotations.NullMarked;
