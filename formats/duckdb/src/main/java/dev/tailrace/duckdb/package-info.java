/** What the DuckDB sink and the sql command both need: batches as DuckDB's input, and its types. */
@NullMarked
package dev.tailrace.duckdb;

import org.jspecify.annotations.NullMarked;
