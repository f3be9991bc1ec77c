/** Lays the source's tables out in a sink: merged with one another, or with metadata columns. */
@NullMarked
package dev.tailrace.pipeline.merge;

import org.jspecify.annotations.NullMarked;
