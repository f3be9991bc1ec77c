package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.NativeType;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.Values;
import java.math.BigDecimal;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.Validate;

/** The types that hold each other's values exactly, for a column that several tables share. */
public final class Widening {
  private static final Pattern TEXT =
      Pattern.compile(
          "(character( varying)?|bpchar|(var)?char|(tiny|medium|long)?text)(\\(\\d+\\))?(\\[])?");
  private static final Map<Kind, Integer> DIGITS =
      Map.of(Kind.INT16, 5, Kind.INT32, 10, Kind.INT64, 19);
  private static final String NUMERIC = "numeric";

  private Widening() {}

  /**
   * Without what each table has for itself: the length of its text, and its own enums, domains and
   * composite types.
   */
  public static ColumnSpec shared(ColumnSpec column) {
    NativeType own = column.nativeType() == null ? null : column.nativeType().resolved();
    boolean plain =
        own != null
            && (own.labels() != null
                || own.structure() != null
                || TEXT.matcher(own.spelling()).matches());
    return new ColumnSpec(
        column.name(),
        column.type(),
        (plain && "enum".equals(column.logical())) ? null : column.logical(),
        plain ? null : own);
  }

  /**
   * The narrowest column that holds the values of both, which are {@link #shared}. It has the first
   * one's name.
   */
  public static Optional<ColumnSpec> widest(ColumnSpec one, ColumnSpec other) {
    String name = one.name();
    if (one.equals(other.named(name))) {
      return Optional.of(one);
    }
    if (isNumber(one) && isNumber(other)) {
      return number(one, other).map(type -> ColumnSpec.of(name, type));
    }
    if ((isNumber(one) && NUMERIC.equals(other.logical()))
        || (isNumber(other) && NUMERIC.equals(one.logical()))) {
      ColumnSpec text = isNumber(one) ? other : one;
      boolean unbounded = text.nativeType() != null && text.nativeType().spelling().equals(NUMERIC);
      return Optional.of(
              unbounded ? text.named(name) : new ColumnSpec(name, text.type(), NUMERIC, null))
          .filter(any -> text.type().kind() == Kind.STRING);
    }
    if (Stream.of(one, other)
        .allMatch(
            column ->
                column.logical() == null
                    && Set.of(Kind.FLOAT32, Kind.FLOAT64).contains(column.type().kind()))) {
      return Optional.of(
          ColumnSpec.of(
              name, one.type().equals(other.type()) ? one.type() : DataType.of(Kind.FLOAT64)));
    }
    if (isText(one) && isText(other)) {
      return Optional.of(ColumnSpec.of(name, Kind.STRING));
    }
    // Other types that are carried as text do not all print as their cast to text does.
    boolean alike =
        one.type().equals(other.type())
            && Objects.equals(one.logical(), other.logical())
            && (one.type().kind() != Kind.STRING || one.logical() != null);
    return Optional.of(new ColumnSpec(name, one.type(), one.logical(), null)).filter(any -> alike);
  }

  private static boolean isText(ColumnSpec column) {
    LogicalType logical = LogicalType.of(column);
    return column.type().kind() == Kind.STRING
        && (logical == LogicalType.UUID
            || logical == LogicalType.JSON
            || (column.logical() == null && column.nativeType() == null));
  }

  private static boolean isNumber(ColumnSpec column) {
    return column.logical() == null
        && (DIGITS.containsKey(column.type().kind()) || column.type().kind() == Kind.DECIMAL);
  }

  private static Optional<DataType> number(ColumnSpec one, ColumnSpec other) {
    if (one.type().kind() != Kind.DECIMAL && other.type().kind() != Kind.DECIMAL) {
      return Optional.of((wholeDigits(one) < wholeDigits(other) ? other : one).type());
    }
    int scale = Math.max(one.type().scale(), other.type().scale());
    return Optional.of(Math.max(wholeDigits(one), wholeDigits(other)) + scale)
        .filter(precision -> precision <= DataType.MAX_PRECISION)
        .map(precision -> DataType.decimal(precision, scale));
  }

  private static int wholeDigits(ColumnSpec column) {
    return DIGITS.getOrDefault(
        column.type().kind(), column.type().precision() - column.type().scale());
  }

  /**
   * Writes a cell as a wider type, as its text, or back again.
   *
   * @throws ArithmeticException or {@link IllegalArgumentException} if that type lacks the value
   */
  public static void write(Column cells, int row, DataType type, RowWriter out) {
    Kind from = cells.type().kind();
    if (cells.type().equals(type)) {
      out.writeCell(cells, row);
    } else if (cells.isUnchanged(row)) {
      out.writeUnchanged();
    } else if (!cells.isPresent(row)) {
      out.writeNull();
    } else if (type.kind() == Kind.STRING) {
      out.writeString(requireNonNull(Printer.text(cells, row)));
    } else if (type.kind() == Kind.FLOAT64) {
      out.writeDouble(cells.getFloat(row));
    } else if (type.kind() == Kind.FLOAT32) {
      float narrow = (float) cells.getDouble(row);
      Validate.isTrue(Double.compare(narrow, cells.getDouble(row)) == 0);
      out.writeFloat(narrow);
    } else if (from == Kind.INT32 && type.kind() == Kind.INT64) {
      out.writeLong(cells.getInt(row));
    } else if (from == Kind.DECIMAL
        && type.kind() == Kind.DECIMAL
        && type.scale() == cells.type().scale()
        && type.precision() > cells.type().precision()) {
      out.writeDecimal(cells.getDecimalHigh(row), cells.getDecimalLow(row));
    } else {
      Values.write(
          ColumnSpec.of("", type), new BigDecimal(requireNonNull(Printer.text(cells, row))), out);
    }
  }
}
