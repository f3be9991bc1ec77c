/** The path of a row: typed cells go in through a RowWriter, and sealed Arrow batches come out. */
@NullMarked
package dev.tailrace.builder;

import org.jspecify.annotations.NullMarked;
