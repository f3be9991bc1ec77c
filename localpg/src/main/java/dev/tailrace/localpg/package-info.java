/** A throwaway Postgres server for the demo, the tests and the benchmark. */
@NullMarked
package dev.tailrace.localpg;

import org.jspecify.annotations.NullMarked;
