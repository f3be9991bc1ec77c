/** Turns a window of changes into its net effect on a mirror. */
@NullMarked
package dev.tailrace.pipeline.fold;

import org.jspecify.annotations.NullMarked;
