/**
 * What the Postgres source and the Postgres sink share: URLs, sessions, quoting and wire numbers.
 */
@NullMarked
package dev.tailrace.pgwire;

import org.jspecify.annotations.NullMarked;
