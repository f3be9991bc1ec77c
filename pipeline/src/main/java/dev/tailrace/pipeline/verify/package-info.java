/** Compares the rows of a source and a sink, in bounded memory. */
@NullMarked
package dev.tailrace.pipeline.verify;

import org.jspecify.annotations.NullMarked;
