/** A sink that prints. */
@NullMarked
package dev.tailrace.sink.stdout;

import org.jspecify.annotations.NullMarked;
