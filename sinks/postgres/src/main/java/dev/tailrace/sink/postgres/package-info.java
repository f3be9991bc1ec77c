/** Mirrors and changelogs in Postgres tables. */
@NullMarked
package dev.tailrace.sink.postgres;

import org.jspecify.annotations.NullMarked;
