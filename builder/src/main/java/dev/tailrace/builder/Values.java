package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Cells as Java objects, for tests and embedders. The pipeline itself makes none.
 *
 * <p>Numbers and booleans are boxed. A decimal is a {@link BigDecimal}, bytes are a {@link
 * ByteBuffer}, and dates and times are {@link LocalDate}, {@link LocalTime}, {@link LocalDateTime},
 * {@link Instant} and {@link Duration}. Lists and vectors are a {@link List}; a map is a {@link
 * Map}, and so is a struct, by field name.
 */
public final class Values {
  /** The value of a cell that the log left out. */
  public enum Mark {
    UNCHANGED
  }

  private static final LocalDateTime EPOCH = LocalDate.EPOCH.atStartOfDay();

  private Values() {}

  public static @Nullable Object read(Column column, int row) {
    if (!column.isPresent(row)) {
      return column.isUnchanged(row) ? Mark.UNCHANGED : null;
    }
    return switch (column.type().kind()) {
      case BOOLEAN -> column.getBoolean(row);
      case INT16 -> column.getShort(row);
      case INT32 -> column.getInt(row);
      case INT64 ->
          LogicalType.of(column.spec()) == LogicalType.DURATION
              ? Duration.of(column.getLong(row), ChronoUnit.MICROS)
              : (Object) column.getLong(row);
      case FLOAT32 -> column.getFloat(row);
      case FLOAT64 -> column.getDouble(row);
      case DECIMAL -> column.getDecimal(row);
      case STRING -> column.getString(row);
      case BYTES -> ByteBuffer.wrap(column.getBytes(row));
      case DATE -> LocalDate.ofEpochDay(column.getInt(row));
      case TIME -> LocalTime.ofNanoOfDay(column.getLong(row) * 1000);
      case TIMESTAMP ->
          column.type().utc()
              ? Instant.EPOCH.plus(column.getLong(row), ChronoUnit.MICROS)
              : (Object) EPOCH.plus(column.getLong(row), ChronoUnit.MICROS);
      case LIST, VECTOR ->
          IntStream.range(column.offset(row), column.offset(row + 1))
              .<@Nullable Object>mapToObj(i -> read(column.elements(), i))
              .toList();
      case STRUCT -> {
        Map<String, @Nullable Object> fields = new LinkedHashMap<>();
        column.children().forEach(field -> fields.put(field.spec().name(), read(field, row)));
        yield fields;
      }
      case MAP -> map(column, row);
    };
  }

  public static List<@Nullable Object> read(List<Column> columns, int row) {
    return columns.stream().<@Nullable Object>map(column -> read(column, row)).toList();
  }

  private static Map<Object, @Nullable Object> map(Column column, int row) {
    List<Column> entry = column.elements().children();
    Map<Object, @Nullable Object> map = new LinkedHashMap<>();
    for (int i = column.offset(row); i < column.offset(row + 1); i++) {
      map.put(requireNonNull(read(entry.get(0), i)), read(entry.get(1), i));
    }
    if (map.size() < column.offset(row + 1) - column.offset(row)) {
      throw new IllegalStateException(
          "a map in column \"" + column.spec().name() + "\" has one key twice");
    }
    return map;
  }

  /**
   * Writes the cells of a row, and leaves it open. An integer of any width is taken if it fits, and
   * a logical type takes its text too.
   *
   * @throws IllegalArgumentException that names the column, for a value that it cannot hold exactly
   */
  public static void write(
      TableSchema schema, List<? extends @Nullable Object> row, RowWriter out) {
    if (row.size() != schema.size()) {
      throw new IllegalArgumentException(
          "a row has " + row.size() + " cells for " + schema.size() + " columns");
    }
    for (int i = 0; i < row.size(); i++) {
      ColumnSpec spec = schema.column(i);
      try {
        write(spec, row.get(i), out);
      } catch (ClassCastException e) {
        throw new IllegalArgumentException(
            "column \""
                + spec.name()
                + "\" takes "
                + spec.type()
                + ", and was given a value of another class",
            e);
      } catch (ArithmeticException | IllegalArgumentException e) {
        throw new IllegalArgumentException("column \"" + spec.name() + "\": " + e.getMessage(), e);
      }
    }
  }

  /**
   * Writes one cell. It throws a {@link RuntimeException} for a value that the column cannot hold
   * exactly.
   */
  public static void write(ColumnSpec spec, @Nullable Object value, RowWriter out) {
    LogicalType logical = LogicalType.of(spec);
    if (value == null) {
      out.writeNull();
    } else if (value == Mark.UNCHANGED) {
      out.writeUnchanged();
    } else if (logical == LogicalType.DURATION) {
      out.writeLong(micros((Duration) logical.parse(value.toString())));
    } else {
      writePresent(spec, logical == null ? value : logical.parse(value.toString()), out);
    }
  }

  private static void writePresent(ColumnSpec spec, Object value, RowWriter out) {
    switch (spec.type().kind()) {
      case BOOLEAN -> out.writeBoolean((Boolean) value);
      case INT16 -> out.writeShort(number(value).shortValueExact());
      case INT32 -> out.writeInt(number(value).intValueExact());
      case INT64 -> out.writeLong(number(value).longValueExact());
      case FLOAT32 -> out.writeFloat((Float) value);
      case FLOAT64 -> out.writeDouble((Double) value);
      case DECIMAL -> out.writeDecimal(Decimal128.of(number(value), spec.type()));
      case STRING -> out.writeString(Utf8.requireWhole((String) value));
      case BYTES -> {
        byte[] bytes = new byte[((ByteBuffer) value).remaining()];
        ((ByteBuffer) value).duplicate().get(bytes);
        out.writeBytes(bytes, 0, bytes.length);
      }
      case DATE -> out.writeDate(Math.toIntExact(((LocalDate) value).toEpochDay()));
      case TIME -> out.writeTime(micros(Duration.ofNanos(((LocalTime) value).toNanoOfDay())));
      case TIMESTAMP -> {
        Instant instant =
            spec.type().utc() ? (Instant) value : ((LocalDateTime) value).toInstant(ZoneOffset.UTC);
        out.writeTimestamp(micros(Duration.ofSeconds(instant.getEpochSecond(), instant.getNano())));
      }
      case LIST, VECTOR -> {
        ColumnSpec element = spec.children().get(0);
        out.beginList();
        ((List<?>) value).forEach(each -> write(element, each, out));
        out.endList();
      }
      case STRUCT -> {
        Map<?, ?> fields = (Map<?, ?>) value;
        if (!spec.children().stream()
            .map(ColumnSpec::name)
            .collect(toSet())
            .containsAll(fields.keySet())) {
          throw new IllegalArgumentException(
              "the value has a field that " + spec.type() + " lacks");
        }
        out.beginStruct();
        spec.children().forEach(field -> write(field, fields.get(field.name()), out));
        out.endStruct();
      }
      case MAP -> {
        List<ColumnSpec> entry = spec.children().get(0).children();
        out.beginMap();
        ((Map<?, ?>) value)
            .forEach(
                (key, mapped) -> {
                  write(entry.get(0), key, out);
                  write(entry.get(1), mapped, out);
                });
        out.endMap();
      }
    }
  }

  private static BigDecimal number(Object value) {
    return (value instanceof Short || value instanceof Integer || value instanceof Long)
        ? BigDecimal.valueOf(((Number) value).longValue())
        : (BigDecimal) value;
  }

  private static long micros(Duration length) {
    if (length.toNanosPart() % 1000 != 0) {
      throw new ArithmeticException("the value is finer than a microsecond");
    }
    // Counted towards zero, so that the most negative length does not overflow on the way.
    int borrowed = length.isNegative() ? 1 : 0;
    return Math.addExact(
        Math.multiplyExact(length.toSeconds() + borrowed, 1_000_000),
        length.toNanosPart() / 1000 - borrowed * 1_000_000L);
  }
}
