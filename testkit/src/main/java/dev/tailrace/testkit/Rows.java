package dev.tailrace.testkit;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * Rows as lists of Java values, for tests. Lists are lists, bytes are a ByteBuffer, and times are
 * numbers.
 */
public final class Rows {
  /** Stands for an unchanged cell. */
  public static final Object UNCHANGED =
      new Object() {
        @Override
        public String toString() {
          return "unchanged";
        }
      };

  private Rows() {}

  public static List<@Nullable Object> read(List<Column> columns, int row) {
    return columns.stream().<@Nullable Object>map(column -> cell(column, row)).toList();
  }

  public static List<List<@Nullable Object>> read(Batch batch) {
    return IntStream.range(0, batch.rows()).mapToObj(row -> read(batch.columns(), row)).toList();
  }

  private static @Nullable Object cell(Column column, int row) {
    if (!column.isPresent(row)) {
      return column.isUnchanged(row) ? UNCHANGED : null;
    }
    return switch (column.type().kind()) {
      case LIST ->
          IntStream.range(column.offset(row), column.offset(row + 1))
              .<@Nullable Object>mapToObj(i -> cell(column.elements(), i))
              .toList();
      case STRING -> column.vector().getObject(row).toString();
      case BYTES -> ByteBuffer.wrap((byte[]) column.vector().getObject(row));
      case TIMESTAMP -> column.getLong(row);
      default -> column.vector().getObject(row);
    };
  }

  public static void write(TableSchema schema, List<?> row, RowWriter out) {
    for (int i = 0; i < row.size(); i++) {
      write(schema.column(i).type(), row.get(i), out);
    }
  }

  private static void write(DataType type, @Nullable Object value, RowWriter out) {
    if (value == null) {
      out.writeNull();
    } else if (value == UNCHANGED) {
      out.writeUnchanged();
    } else {
      writePresent(type, value, out);
    }
  }

  private static void writePresent(DataType type, Object value, RowWriter out) {
    switch (type.kind()) {
      case BOOLEAN -> out.writeBoolean((Boolean) value);
      case INT16 -> out.writeShort((Short) value);
      case INT32 -> out.writeInt((Integer) value);
      case INT64 -> out.writeLong((Long) value);
      case FLOAT32 -> out.writeFloat((Float) value);
      case FLOAT64 -> out.writeDouble((Double) value);
      case DECIMAL -> {
        BigInteger unscaled =
            ((BigDecimal) value).setScale(type.scale(), RoundingMode.UNNECESSARY).unscaledValue();
        out.writeDecimal(unscaled.shiftRight(Long.SIZE).longValue(), unscaled.longValue());
      }
      case STRING -> out.writeString((String) value);
      case BYTES -> {
        ByteBuffer buffer = ((ByteBuffer) value).duplicate();
        byte[] bytes = new byte[buffer.remaining()];
        buffer.get(bytes);
        out.writeBytes(bytes, 0, bytes.length);
      }
      case DATE -> out.writeDate((Integer) value);
      case TIME -> out.writeTime((Long) value);
      case TIMESTAMP -> out.writeTimestamp((Long) value);
      case LIST -> {
        out.beginList();
        ((List<?>) value).forEach(element -> write(requireNonNull(type.element()), element, out));
        out.endList();
      }
    }
  }

  /** A batch as a copy would give it. */
  public static Batch batch(
      TableId table,
      TableSchema schema,
      Collection<? extends List<?>> rows,
      BufferAllocator allocator) {
    try (Builder builder = Builder.unbounded(table, new Part(0), schema, allocator)) {
      for (List<?> row : rows) {
        write(schema, row, builder);
        builder.endRow();
      }
      return builder.take();
    }
  }
}
