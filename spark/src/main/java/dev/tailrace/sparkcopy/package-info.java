/** The job for {@code spark-submit}. */
@NullMarked
package dev.tailrace.sparkcopy;

import org.jspecify.annotations.NullMarked;
