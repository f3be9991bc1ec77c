/** Changes as rows of a changelog, and those rows as text. */
@NullMarked
package dev.tailrace.pipeline.changelog;

import org.jspecify.annotations.NullMarked;
