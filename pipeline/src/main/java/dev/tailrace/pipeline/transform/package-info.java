/** Applies the config's rules: which tables, columns and rows reach the sinks, and in what form. */
@NullMarked
package dev.tailrace.pipeline.transform;

import org.jspecify.annotations.NullMarked;
