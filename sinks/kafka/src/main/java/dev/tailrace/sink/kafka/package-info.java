/**
 * The Kafka sink: changes as Debezium's JSON or as Arrow batches, in transactions that hold their
 * positions too.
 */
@NullMarked
package dev.tailrace.sink.kafka;

import org.jspecify.annotations.NullMarked;
