package dev.tailrace.records;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.contract.ObjectRows;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Reads Kafka Connect structs of one schema, with one converter chosen for each column. */
public final class ConnectValues {
  /** The most that a number has on either side of its point, as in Postgres. */
  public static final int MOST_DIGITS = 131_072;

  private static final String TIME = "io.debezium.time.";
  private static final String CONNECT = "org.apache.kafka.connect.data.";
  // Debezium passes on the numbers that Postgres's driver has for the infinities.
  public static final long INFINITY = 9223372036825200000L;
  public static final long MINUS_INFINITY = -9223372036832400000L;

  /** A column, and how a present value becomes one of {@link Values}. */
  private record Converter(ColumnSpec spec, UnaryOperator<Object> convert) {
    @Nullable Object of(@Nullable Object value) {
      return value == null ? null : convert.apply(value);
    }
  }

  private final String[] names;
  private final @Nullable Converter[] converters;

  /** For a table's columns, which are found by name. One that the schema lacks is null. */
  public ConnectValues(Schema struct, TableSchema table) {
    names = table.columns().stream().map(ColumnSpec::name).toArray(String[]::new);
    converters = new Converter[names.length];
    for (int i = 0; i < names.length; i++) {
      Field field = struct.field(names[i]);
      converters[i] =
          field == null
              ? null
              : table.column(i).type().kind() == Kind.FLOAT64
                      && field.schema().type() == Schema.Type.FLOAT32
                  ? plain(names[i], Kind.FLOAT64, value -> ((Float) value).doubleValue())
                  : converter(names[i], field.schema());
    }
  }

  public static List<ColumnSpec> columns(Schema struct) {
    return struct.fields().stream()
        .map(field -> converter(field.name(), field.schema()).spec())
        .toList();
  }

  public static List<String> names(Schema struct) {
    return struct.fields().stream().map(Field::name).toList();
  }

  /**
   * A null stays null, where {@link Struct#get} would give the column's default.
   *
   * @param partial whether the placeholder stands for a value that was left out
   */
  public ObjectRows.Cells of(Struct row, boolean partial) {
    return column -> {
      Converter converter = converters[column];
      Object value = converter == null ? null : row.getWithoutDefault(names[column]);
      return (converter == null || value == null)
          ? null
          : (partial && Placeholder.is(value)) ? Values.Mark.UNCHANGED : converter.of(value);
    };
  }

  private static Converter converter(String name, Schema schema) {
    return switch (requireNonNullElse(schema.name(), "")) {
      case CONNECT + "Decimal" -> decimal(name, schema.parameters());
      case "io.debezium.data.VariableScaleDecimal" ->
          text(name, "numeric", ConnectValues::variableDecimal);
      case "io.debezium.data.Uuid" -> text(name, LogicalType.UUID.tag(), value -> value);
      case "io.debezium.data.Json" -> text(name, LogicalType.JSON.tag(), value -> value);
      case TIME + "Date" -> plain(name, Kind.DATE, value -> LocalDate.ofEpochDay((Integer) value));
      case CONNECT + "Date" ->
          plain(
              name,
              Kind.DATE,
              value -> LocalDate.ofInstant(((java.util.Date) value).toInstant(), ZoneOffset.UTC));
      case TIME + "Time", CONNECT + "Time" -> time(name, ChronoUnit.MILLIS);
      case TIME + "MicroTime" -> time(name, ChronoUnit.MICROS);
      case TIME + "NanoTime" -> time(name, ChronoUnit.NANOS);
      case TIME + "Timestamp", CONNECT + "Timestamp" -> timestamp(name, ChronoUnit.MILLIS);
      case TIME + "MicroTimestamp" -> timestamp(name, ChronoUnit.MICROS);
      case TIME + "NanoTimestamp" -> timestamp(name, ChronoUnit.NANOS);
      case TIME + "ZonedTimestamp" ->
          new Converter(
              ColumnSpec.of(name, DataType.INSTANT),
              value ->
                  ((String) value).endsWith("infinity")
                      ? infinite(!((String) value).startsWith("-"))
                      : OffsetDateTime.parse((String) value).toInstant());
      case TIME + "MicroDuration" ->
          new Converter(
              ColumnSpec.of(name, LogicalType.DURATION),
              value -> Duration.of((Long) value, ChronoUnit.MICROS));
      default -> byType(name, schema);
    };
  }

  private static Converter byType(String name, Schema schema) {
    return switch (schema.type()) {
      case BOOLEAN -> plain(name, Kind.BOOLEAN, value -> value);
      case INT8, INT16 -> plain(name, Kind.INT16, value -> ((Number) value).shortValue());
      case INT32 -> plain(name, Kind.INT32, value -> value);
      case INT64 -> plain(name, Kind.INT64, value -> value);
      case FLOAT32 -> plain(name, Kind.FLOAT32, value -> value);
      case FLOAT64 -> plain(name, Kind.FLOAT64, value -> value);
      case STRING -> plain(name, Kind.STRING, value -> value);
      case BYTES ->
          plain(
              name,
              Kind.BYTES,
              value -> value instanceof byte[] bytes ? ByteBuffer.wrap(bytes) : value);
      case ARRAY -> {
        Converter element = converter(name, schema.valueSchema());
        // Inside a list, nothing else would make text of a number.
        UnaryOperator<Object> each =
            "numeric".equals(element.spec().logical())
                ? value -> ((BigDecimal) element.convert().apply(value)).toPlainString()
                : element.convert();
        yield new Converter(
            new ColumnSpec(
                name, DataType.listOf(element.spec().type()), element.spec().logical(), null),
            value ->
                ((List<?>) value)
                    .stream()
                        .<@Nullable Object>map(item -> item == null ? null : each.apply(item))
                        .toList());
      }
      case MAP -> {
        Converter key = converter(name, schema.keySchema());
        Converter mapped = converter(name, schema.valueSchema());
        yield new Converter(
            ColumnSpec.of(name, DataType.mapOf(key.spec().type(), mapped.spec().type())),
            value -> {
              Map<Object, @Nullable Object> entries = new LinkedHashMap<>();
              ((Map<?, ?>) value)
                  .forEach((from, to) -> entries.put(key.convert().apply(from), mapped.of(to)));
              return entries;
            });
      }
      case STRUCT -> {
        List<Converter> fields =
            schema.fields().stream().map(field -> converter(field.name(), field.schema())).toList();
        yield new Converter(
            ColumnSpec.of(name, DataType.structOf(fields.stream().map(Converter::spec).toList())),
            value -> {
              Map<String, @Nullable Object> parts = new LinkedHashMap<>();
              fields.forEach(
                  field ->
                      parts.put(
                          field.spec().name(),
                          field.of(((Struct) value).getWithoutDefault(field.spec().name()))));
              return parts;
            });
      }
    };
  }

  private static Object variableDecimal(Object value) {
    if (value instanceof Struct parts
        && parts.schema().field("value") != null
        && parts.schema().field("scale") != null
        && parts.get("value") instanceof byte[] digits
        && parts.get("scale") instanceof Integer scale) {
      return new BigDecimal(new BigInteger(digits), printable(scale));
    }
    throw new IllegalArgumentException("not a scale and digits");
  }

  /** Such a number becomes text, which has a character for each step of its scale. */
  private static int printable(int scale) {
    if (scale < -MOST_DIGITS || scale > MOST_DIGITS) {
      throw new IllegalArgumentException("no database has a number of this scale");
    }
    return scale;
  }

  private static Converter decimal(String name, @Nullable Map<String, String> parameters) {
    if (parameters == null) {
      throw new IllegalArgumentException("a decimal has no scale");
    }
    int scale = printable(Integer.parseInt(parameters.getOrDefault("scale", "0")));
    int precision = Integer.parseInt(parameters.getOrDefault("connect.decimal.precision", "0"));
    int digits = Math.max(precision - Math.min(scale, 0), scale);
    return (precision < 1 || digits > DataType.MAX_PRECISION)
        ? text(name, "numeric", value -> value)
        : new Converter(
            ColumnSpec.of(name, DataType.decimal(digits, Math.max(scale, 0))), value -> value);
  }

  /** One that is no time of day stays a length of time, which only text can hold. */
  private static Converter time(String name, ChronoUnit unit) {
    return plain(
        name,
        Kind.TIME,
        value -> {
          Duration length = Duration.of(count(value), unit);
          return (length.isNegative() || length.toDays() > 0)
              ? length
              : LocalTime.ofNanoOfDay(length.toNanos());
        });
  }

  private static Converter timestamp(String name, ChronoUnit unit) {
    return plain(
        name,
        Kind.TIMESTAMP,
        value -> {
          long count = count(value);
          return LocalDateTime.ofInstant(
              (count == INFINITY || count == MINUS_INFINITY)
                  ? infinite(count > 0)
                  : Instant.EPOCH.plus(count, unit),
              ZoneOffset.UTC);
        });
  }

  private static Instant infinite(boolean positive) {
    return Instant.EPOCH.plus(positive ? Long.MAX_VALUE : -Long.MAX_VALUE, ChronoUnit.MICROS);
  }

  private static long count(Object value) {
    return value instanceof java.util.Date date
        ? date.toInstant().toEpochMilli()
        : ((Number) value).longValue();
  }

  private static Converter plain(String name, Kind kind, UnaryOperator<Object> convert) {
    return new Converter(ColumnSpec.of(name, kind), convert);
  }

  private static Converter text(String name, String logical, UnaryOperator<Object> convert) {
    return new Converter(new ColumnSpec(name, DataType.of(Kind.STRING), logical, null), convert);
  }
}
