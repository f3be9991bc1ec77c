package dev.tailrace.builder;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;

/** Random schemas, nested in any way, and changes to them as plain lists: the model of a batch. */
final class RandomRows {
  record Row(
      List<Object> cells, List<Object> before, Operation operation, Commit commit, long ordinal) {
    Row map(UnaryOperator<List<Object>> now, UnaryOperator<List<Object>> old) {
      return new Row(
          now.apply(cells), before == null ? null : old.apply(before), operation, commit, ordinal);
    }
  }

  final Random random;

  RandomRows(long seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
  }

  TableSchema schema() {
    return new TableSchema(fields(3), List.of());
  }

  private List<ColumnSpec> fields(int depth) {
    // Names that differ only in case are different names.
    return Stream.of("a", "A", "b.c", "é")
        .limit(1 + random.nextInt(4))
        .map(name -> ColumnSpec.of(name, type(depth)))
        .toList();
  }

  DataType type(int depth) {
    List<Kind> kinds =
        Arrays.stream(Kind.values()).filter(kind -> depth > 0 || !kind.isNested()).toList();
    Kind kind = kinds.get(random.nextInt(kinds.size()));
    return switch (kind) {
      case DECIMAL -> DataType.decimal(38, 3);
      case TIMESTAMP -> random.nextBoolean() ? DataType.INSTANT : DataType.of(kind);
      case LIST -> DataType.listOf(type(depth - 1));
      case STRUCT -> DataType.structOf(fields(depth - 1));
      case MAP -> DataType.mapOf(type(depth - 1), type(depth - 1));
      case VECTOR -> DataType.vector(1 + random.nextInt(3));
      default -> DataType.of(kind);
    };
  }

  /** From few values, so that rows tie. */
  Object value(DataType type) {
    int n = random.nextInt(5) - 2;
    return random.nextInt(5) == 0
        ? null
        : switch (type.kind()) {
          case BOOLEAN -> n > 0;
          case INT16 -> (short) (n * 9000);
          case INT32 -> n * 1_000_000_007;
          case INT64 -> n * (1L << 61);
          case FLOAT32 -> List.of(Float.NaN, -1.5f, 0f, 2f, Float.NEGATIVE_INFINITY).get(n + 2);
          case FLOAT64 -> List.of(Double.NaN, -1e300, 0d, 2d, Double.POSITIVE_INFINITY).get(n + 2);
          case DECIMAL -> new BigDecimal(BigInteger.valueOf(n).shiftLeft(63), 3);
          case STRING -> List.of("", "a", "ab", "é", "long text".repeat(9)).get(n + 2);
          case BYTES -> ByteBuffer.wrap(Arrays.copyOf(new byte[] {(byte) (n * 60)}, n + 2));
          case DATE -> LocalDate.ofEpochDay(n * 1_000_000L);
          case TIME -> LocalTime.NOON.plusNanos(n * 1000L);
          case TIMESTAMP ->
              type.utc()
                  ? Instant.ofEpochMilli(n * (1L << 50))
                  : LocalDateTime.of(1970 + n, 1, 1, 0, 0, 0, 1000);
          case LIST, VECTOR ->
              IntStream.range(0, type.kind() == Kind.LIST ? n + 1 : type.length())
                  .mapToObj(i -> value(type.element()))
                  .toList();
          case STRUCT -> {
            Map<String, Object> fields = new LinkedHashMap<>();
            type.fields().forEach(field -> fields.put(field.name(), value(field.type())));
            yield fields;
          }
          case MAP -> {
            Map<Object, Object> map = new LinkedHashMap<>();
            IntStream.range(0, n + 1)
                .forEach(
                    i ->
                        map.put(
                            value(type.element().fields().get(0).type()),
                            value(type.element().fields().get(1).type())));
            map.remove(null);
            yield map;
          }
        };
  }

  private List<Object> cells(TableSchema schema, boolean marks) {
    return schema.columns().stream()
        .map(
            column ->
                (marks && random.nextInt(9) == 0) ? Values.Mark.UNCHANGED : value(column.type()))
        .toList();
  }

  List<Row> changes(TableSchema schema, boolean marks) {
    return IntStream.range(0, random.nextInt(8) == 0 ? 0 : random.nextInt(150))
        .mapToObj(
            i ->
                new Row(
                    cells(schema, marks),
                    random.nextInt(20) == 0 ? cells(schema, marks) : null,
                    List.of(Operation.values()).get(random.nextInt(3)),
                    Fixture.commit(i / 7),
                    i % 7))
        .toList();
  }

  static Batch batch(TableSchema schema, List<Row> rows, BufferAllocator allocator) {
    try (Builder builder = Builder.unbounded(Fixture.TABLE, Part.STREAM, schema, allocator)) {
      for (Row row : rows) {
        if (row.before() != null) {
          builder.beginBefore();
          Values.write(schema, row.before(), builder);
          builder.endBefore();
        }
        Values.write(schema, row.cells(), builder);
        builder.endRow(row.operation(), row.commit(), row.ordinal());
      }
      return builder.take();
    }
  }

  static List<Row> read(Batch batch) {
    Changes changes = batch.changes();
    return IntStream.range(0, batch.rows())
        .mapToObj(
            row ->
                new Row(
                    Values.read(batch.columns(), row),
                    changes.hasBefore(row) ? Values.read(batch.before(), row) : null,
                    changes.operation(row),
                    changes.commit(row),
                    changes.ordinal(row)))
        .toList();
  }

  /** The order of values, with null last. */
  @SuppressWarnings("unchecked")
  static int compare(Object left, Object right) {
    if (left == null || right == null) {
      return Boolean.compare(left == null, right == null);
    }
    if (left instanceof ByteBuffer bytes) {
      return HexFormat.of()
          .formatHex(toArray(bytes))
          .compareTo(HexFormat.of().formatHex(toArray((ByteBuffer) right)));
    }
    return (left instanceof List || left instanceof Map)
        ? Arrays.compare(parts(left), parts(right), RandomRows::compare)
        : ((Comparable<Object>) left).compareTo(right);
  }

  private static byte[] toArray(ByteBuffer buffer) {
    byte[] bytes = new byte[buffer.remaining()];
    buffer.duplicate().get(bytes);
    return bytes;
  }

  private static Object[] parts(Object nested) {
    return nested instanceof Map<?, ?> map
        ? map.entrySet().stream()
            .map(entry -> Arrays.asList(entry.getKey(), entry.getValue()))
            .toArray()
        : ((List<?>) nested).toArray();
  }
}
