/**
 * Mirrors in Iceberg tables of format 2, kept by position deletes and a key index on local disk.
 */
@NullMarked
package dev.tailrace.sink.iceberg;

import org.jspecify.annotations.NullMarked;
