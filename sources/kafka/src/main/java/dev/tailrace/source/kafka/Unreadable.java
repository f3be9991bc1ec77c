package dev.tailrace.source.kafka;

import dev.tailrace.pipeline.contract.Fault;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Says which record could not be read. */
final class Unreadable {
  private Unreadable() {}

  static Fault fault(ConsumerRecord<?, ?> record, String why) {
    return new Fault.Unfit(
        "the record at topic "
            + record.topic()
            + ", partition "
            + record.partition()
            + ", offset "
            + record.offset()
            + " cannot be read: "
            + why);
  }
}
