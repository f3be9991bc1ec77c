package dev.tailrace.builder;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.jspecify.annotations.Nullable;

/**
 * A column's type.
 *
 * @param precision the digits of a decimal, else 0
 * @param scale the digits after a decimal's point, else 0
 * @param utc whether a timestamp is an instant
 * @param element what a list holds
 */
public record DataType(Kind kind, int precision, int scale, boolean utc, @Nullable DataType element)
    implements Serializable {
  public static final int MAX_PRECISION = 38;
  public static final DataType INSTANT = new DataType(Kind.TIMESTAMP, 0, 0, true, null);

  public DataType {
    if ((kind == Kind.LIST) != (element != null)) {
      throw new IllegalArgumentException("a list, and only a list, has an element type");
    }
    if (kind == Kind.DECIMAL
        && (precision < 1 || precision > MAX_PRECISION || scale < 0 || scale > precision)) {
      throw new IllegalArgumentException(
          "no 128-bit decimal has precision " + precision + " and scale " + scale);
    }
  }

  public static DataType of(Kind kind) {
    return new DataType(kind, 0, 0, false, null);
  }

  public static DataType decimal(int precision, int scale) {
    return new DataType(Kind.DECIMAL, precision, scale, false, null);
  }

  public static DataType listOf(DataType element) {
    return new DataType(Kind.LIST, 0, 0, false, element);
  }

  Field toArrow(String name, Map<String, String> metadata) {
    List<Field> children =
        element == null ? List.of() : List.of(element.toArrow("element", Map.of()));
    return new Field(name, new FieldType(true, arrowType(), null, metadata), children);
  }

  private ArrowType arrowType() {
    return switch (kind) {
      case BOOLEAN -> ArrowType.Bool.INSTANCE;
      case INT16, INT32, INT64 -> new ArrowType.Int(kind.width() * Byte.SIZE, true);
      case FLOAT32 -> new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
      case FLOAT64 -> new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
      case DECIMAL -> new ArrowType.Decimal(precision, scale, 128);
      case STRING -> ArrowType.Utf8.INSTANCE;
      case BYTES -> ArrowType.Binary.INSTANCE;
      case DATE -> new ArrowType.Date(DateUnit.DAY);
      case TIME -> new ArrowType.Time(TimeUnit.MICROSECOND, Long.SIZE);
      case TIMESTAMP -> new ArrowType.Timestamp(TimeUnit.MICROSECOND, utc ? "UTC" : null);
      case LIST -> ArrowType.List.INSTANCE;
    };
  }
}
