/** Parquet files, written a page at a time from Arrow columns and read back into a RowWriter. */
@NullMarked
package dev.tailrace.parquet;

import org.jspecify.annotations.NullMarked;
