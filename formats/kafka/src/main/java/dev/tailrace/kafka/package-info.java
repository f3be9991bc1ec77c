/** What the Kafka source and sink share: clients, topic names and the state topic. */
@NullMarked
package dev.tailrace.kafka;

import org.jspecify.annotations.NullMarked;
