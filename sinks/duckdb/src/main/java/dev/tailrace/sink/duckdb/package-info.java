/** Mirrors and changelogs in a DuckDB file. */
@NullMarked
package dev.tailrace.sink.duckdb;

import org.jspecify.annotations.NullMarked;
