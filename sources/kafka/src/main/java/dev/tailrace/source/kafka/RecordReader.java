package dev.tailrace.source.kafka;

import dev.tailrace.builder.Operation;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.pipeline.contract.ObjectRows;
import dev.tailrace.pipeline.contract.Shape;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/** Reads the records of one table. */
interface RecordReader {
  /**
   * One change, all of whose values are read only when it is written.
   *
   * @param operation null for a truncate
   * @param oldKey of an update that changes the key
   * @param records how many records it stands for
   */
  record Change(
      @Nullable Operation operation,
      ObjectRows.Cells row,
      ObjectRows.@Nullable Cells oldKey,
      long timeMicros,
      int records) {
    void write(Shape shape, RowWriter out) {
      if (oldKey != null) {
        out.beginBefore();
        ObjectRows.writeKey(shape, oldKey, out);
        out.endBefore();
      }
      if (operation == Operation.DELETE) {
        ObjectRows.writeKey(shape, row, out);
      } else if (operation != null) {
        ObjectRows.write(shape, row, out);
      }
    }
  }

  /** How many of a partition's records can be read without those that follow. */
  default int complete(List<ConsumerRecord<byte[], byte[]>> records) {
    return records.size();
  }

  /**
   * The change that starts at one of a partition's records, or null if that record has none.
   *
   * @throws Fault.Unfit if it cannot be read
   * @throws Fault.Stale if the table has other columns from here on
   */
  @Nullable Change read(List<ConsumerRecord<byte[], byte[]>> records, int index);
}
