/**
 * Postgres types: what each becomes in Arrow, and how its binary and text forms are read in place.
 */
@NullMarked
package dev.tailrace.pgwire.types;

import org.jspecify.annotations.NullMarked;
