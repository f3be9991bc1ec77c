/** Reads Postgres through binary COPY under an exported snapshot, and then through pgoutput. */
@NullMarked
package dev.tailrace.source.postgres;

import org.jspecify.annotations.NullMarked;
