/** The Kafka source: topics of Tailrace's Arrow batches, of Debezium's JSON, or of plain JSON. */
@NullMarked
package dev.tailrace.source.kafka;

import org.jspecify.annotations.NullMarked;
