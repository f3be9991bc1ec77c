/** A sink for dry runs and measurements. */
@NullMarked
package dev.tailrace.sink.discard;

import org.jspecify.annotations.NullMarked;
