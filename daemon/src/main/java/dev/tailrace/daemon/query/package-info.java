/** Queries over the mirrors, in an embedded DuckDB. */
@NullMarked
package dev.tailrace.daemon.query;

import org.jspecify.annotations.NullMarked;
