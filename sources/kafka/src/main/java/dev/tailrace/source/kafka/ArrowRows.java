package dev.tailrace.source.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchCodec;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.pipeline.contract.Shape;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Reads the batch in a record, and hands its rows on. */
final class ArrowRows {
  /**
   * A position of the pipeline that wrote the batch. It is only part of the batch's checksum here.
   */
  private record Upstream(ByteBuffer stored) implements Position {
    @Override
    public boolean covers(Position other) {
      return equals(other);
    }

    @Override
    public Position meet(Position other) {
      return this;
    }

    @Override
    public byte[] bytes() {
      byte[] bytes = new byte[stored.remaining()];
      stored.duplicate().get(bytes);
      return bytes;
    }

    @Override
    public String label() {
      return HexFormat.of().formatHex(bytes());
    }
  }

  private ArrowRows() {}

  static Batch decode(ConsumerRecord<byte[], byte[]> record, BufferAllocator allocator) {
    try {
      return BatchCodec.decode(
          requireNonNullElse(record.value(), new byte[0]),
          bytes -> new Upstream(ByteBuffer.wrap(bytes)),
          allocator);
    } catch (DamagedBatchException | IllegalArgumentException e) {
      throw Unreadable.fault(
          record,
          e.getMessage()
              + ". Run `tailrace resync` for the table in the pipeline that writes the topic.");
    }
  }

  static void write(Shape shape, List<Column> cells, int row, RowWriter out) {
    for (int i = 0; i < cells.size(); i++) {
      Column column = cells.get(i);
      if (!shape.reads(i)) {
        out.writeNull();
      } else if (column.type().kind() == shape.input().column(i).type().kind()) {
        out.writeCell(column, row);
      } else if (column.isPresent(row)) {
        out.writeString(requireNonNull(Printer.text(column, row)));
      } else if (column.isUnchanged(row)) {
        out.writeUnchanged();
      } else {
        out.writeNull();
      }
    }
  }
}
