/** Kafka Connect structs and JSON as rows, and the types that users declare for JSON. */
@NullMarked
package dev.tailrace.records;

import org.jspecify.annotations.NullMarked;
