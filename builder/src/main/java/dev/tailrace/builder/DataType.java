package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.io.Serializable;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * A column's type.
 *
 * @param precision the digits of a decimal, else 0
 * @param scale the digits after a decimal's point, else 0
 * @param utc whether a timestamp is an instant
 * @param length the elements of a vector, else 0
 * @param element what a list or a vector holds; for a map, a struct of its key and value
 * @param fields those of a struct
 */
public record DataType(
    Kind kind,
    int precision,
    int scale,
    boolean utc,
    int length,
    @Nullable DataType element,
    @Nullable List<ColumnSpec> fields)
    implements Serializable {
  public static final int MAX_PRECISION = 38;
  public static final DataType INSTANT = new DataType(Kind.TIMESTAMP, 0, 0, true, 0, null, null);

  public DataType {
    if (kind.hasElements() != (element != null) || (kind == Kind.STRUCT) != (fields != null)) {
      throw new IllegalArgumentException(
          "lists, maps and vectors have an element type, structs have fields, and no other type has either");
    }
    if (kind == Kind.DECIMAL
        && (precision < 1 || precision > MAX_PRECISION || scale < 0 || scale > precision)) {
      throw new IllegalArgumentException(
          "no 128-bit decimal has precision " + precision + " and scale " + scale);
    }
    if (kind == Kind.VECTOR && length < 1) {
      throw new IllegalArgumentException("a vector has at least one element");
    }
    if (fields != null
        && fields.stream().map(ColumnSpec::name).distinct().count() < Math.max(1, fields.size())) {
      throw new IllegalArgumentException("a struct has at least one field, and no two of one name");
    }
    fields = fields == null ? null : List.copyOf(fields);
  }

  public static DataType of(Kind kind) {
    return new DataType(kind, 0, 0, false, 0, null, null);
  }

  public static DataType decimal(int precision, int scale) {
    return new DataType(Kind.DECIMAL, precision, scale, false, 0, null, null);
  }

  public static DataType listOf(DataType element) {
    return new DataType(Kind.LIST, 0, 0, false, 0, element, null);
  }

  public static DataType structOf(List<ColumnSpec> fields) {
    return new DataType(Kind.STRUCT, 0, 0, false, 0, null, fields);
  }

  /** A map's keys are never null. */
  public static DataType mapOf(DataType key, DataType value) {
    return new DataType(
        Kind.MAP,
        0,
        0,
        false,
        0,
        structOf(List.of(ColumnSpec.of("key", key), ColumnSpec.of("value", value))),
        null);
  }

  /** A fixed number of 32-bit floats. */
  public static DataType vector(int length) {
    return new DataType(Kind.VECTOR, 0, 0, false, length, of(Kind.FLOAT32), null);
  }

  @Override
  public String toString() {
    String name = kind.name().toLowerCase(Locale.ROOT);
    return switch (kind) {
      case DECIMAL -> name + "(" + precision + ", " + scale + ")";
      case TIMESTAMP -> utc ? "timestamptz" : name;
      case VECTOR -> name + "(" + length + ")";
      case LIST, MAP -> name + "<" + element + ">";
      case STRUCT ->
          requireNonNull(fields).stream()
              .map(field -> field.name() + " " + field.type())
              .collect(joining(", ", name + "<", ">"));
      default -> name;
    };
  }
}
