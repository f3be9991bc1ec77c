package dev.tailrace.pipeline.transform;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.Utf8;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.config.TypeName;
import dev.tailrace.pipeline.contract.Fallback;
import dev.tailrace.pipeline.contract.Fault;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.zone.ZoneRules;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import org.apache.commons.lang3.BooleanUtils;
import org.apache.commons.lang3.Validate;
import org.jspecify.annotations.Nullable;

/** Gives a column the type that {@code as:} names. It never rounds, cuts or guesses. */
@FunctionalInterface
interface Cast {
  /** The logical type of a column under {@code infinity: clamp}. */
  String CLAMPED = "clamped";

  /**
   * Throws {@link IllegalArgumentException}, {@link ArithmeticException} or {@link
   * DateTimeException} for a cell that does not convert.
   */
  void write(Column cells, int row, RowWriter out);

  /** The column as the sinks get it. Throws {@link Fault.Unfit} if no value of it could convert. */
  static ColumnSpec result(ColumnSpec column, TypeName as) {
    ColumnSpec wanted = as.spec(column.name());
    if (wanted.type().equals(column.type())
        && (wanted.logical() == null || wanted.logical().equals(column.logical()))) {
      return column;
    }
    Kind from = column.type().kind();
    boolean fits =
        switch (wanted.type().kind()) {
          case STRING -> wanted.logical() == null || from.isBinary();
          case TIMESTAMP -> from == Kind.TIMESTAMP;
          case DATE -> from == Kind.TIMESTAMP || from.isBinary();
          default ->
              from.isBinary()
                  || Set.of(
                          Kind.INT16,
                          Kind.INT32,
                          Kind.INT64,
                          Kind.DECIMAL,
                          Kind.FLOAT32,
                          Kind.FLOAT64)
                      .contains(from);
        };
    if (!fits) {
      throw new Fault.Unfit(
          "column \"%s\" is a %s, which cannot be `as: %s`. Change that rule, and restart."
              .formatted(column.name(), column.type(), as));
    }
    // Otherwise text that is about to get U+0000 would lose its mark.
    return (Fallback.Form.ANY_TEXT.isOf(column) && wanted.type().kind() == Kind.STRING)
        ? new ColumnSpec(column.name(), wanted.type(), column.logical(), null)
        : wanted;
  }

  /** The column under one sink's {@code as: text}, where the source reads it in its own type. */
  static ColumnSpec printed(ColumnSpec column) {
    return new ColumnSpec(
        column.name(),
        DataType.of(Kind.STRING),
        column.type().kind() == Kind.BYTES ? Fallback.Form.TEXT.tag : null,
        null);
  }

  /** The column under {@code infinity: clamp}. Throws {@link Fault.Unfit} if it has no infinity. */
  static ColumnSpec clamped(ColumnSpec column) {
    if (column.type().kind() != Kind.DATE && column.type().kind() != Kind.TIMESTAMP) {
      throw new Fault.Unfit(
          "column \"%s\" is a %s, and `infinity: clamp` is for dates and timestamps. Change that rule, and restart."
              .formatted(column.name(), column.type()));
    }
    return new ColumnSpec(column.name(), column.type(), CLAMPED, column.nativeType());
  }

  /**
   * The conversion of one column into another.
   *
   * @param isKey if so, a value that an infinity would be clamped to does not convert
   */
  static Cast of(ColumnSpec from, ColumnSpec spec, @Nullable String zone, boolean isKey) {
    if (Fallback.Form.TEXT.isOf(spec)) {
      return (cells, row, out) -> out.writeString(requireNonNull(Printer.text(cells, row)));
    }
    if (!CLAMPED.equals(spec.logical())) {
      return to(spec, zone);
    }
    Cast finite =
        from.type().equals(spec.type())
            ? (cells, row, out) -> out.writeCell(cells, row)
            : to(spec, zone);
    Kind kind = from.type().kind();
    Years years = Years.FOUR_DIGITS;
    return (cells, row, out) -> {
      long value = kind.isTemporal() ? Years.value(cells, row) : 0;
      if (!Years.isInfinite(kind, value)) {
        Validate.isTrue(
            !isKey
                || !kind.isTemporal()
                || (value != years.first(kind) && value != years.last(kind)));
        finite.write(cells, row, out);
      } else if (spec.type().kind() == Kind.DATE) {
        out.writeDate((int) (value < 0 ? years.first(Kind.DATE) : years.last(Kind.DATE)));
      } else {
        out.writeTimestamp(value < 0 ? years.first(Kind.TIMESTAMP) : years.last(Kind.TIMESTAMP));
      }
    };
  }

  private static Cast to(ColumnSpec spec, @Nullable String zone) {
    DataType type = spec.type();
    return switch (type.kind()) {
      case BOOLEAN -> (cells, row, out) -> out.writeBoolean(bool(cells, row));
      case INT16 -> (cells, row, out) -> out.writeShort(whole(cells, row).shortValueExact());
      case INT32 -> (cells, row, out) -> out.writeInt(whole(cells, row).intValueExact());
      case INT64 -> (cells, row, out) -> out.writeLong(whole(cells, row).longValueExact());
      case DECIMAL -> (cells, row, out) -> Values.write(spec, number(cells, row), out);
      case DATE ->
          (cells, row, out) ->
              out.writeDate(
                  Math.toIntExact(
                      LocalDate.parse(text(cells, row).replaceFirst(" 00:00:00(\\+00)?$", ""))
                          .toEpochDay()));
      case TIMESTAMP -> instant(ZoneId.of(requireNonNull(zone)).getRules());
      default -> string(LogicalType.of(spec));
    };
  }

  /** Whether two of its values could convert to the same, as '7' and '07' do. */
  static boolean mayJoin(ColumnSpec column) {
    return column.type().kind().isBinary() && !"numeric".equals(column.logical());
  }

  /** Whether text is in the one form that a key may have it in: as its new type prints it. */
  static boolean isPlain(Column cells, int row, ColumnSpec wanted) {
    if (LogicalType.of(wanted) == LogicalType.UUID) {
      return (cells.type().kind() == Kind.BYTES && cells.getBytes(row).length == 16)
          || LogicalType.UUID.parse(text(cells, row)).equals(text(cells, row));
    }
    String text = text(cells, row);
    return switch (wanted.type().kind()) {
      case STRING -> true;
      case BOOLEAN -> text.equals("t") || text.equals("f");
      case DATE -> !text.contains(" ");
      case DECIMAL ->
          number(cells, row)
              .setScale(wanted.type().scale(), RoundingMode.UNNECESSARY)
              .toPlainString()
              .equals(text);
      default -> number(cells, row).toPlainString().equals(text);
    };
  }

  private static Cast string(@Nullable LogicalType logical) {
    return (cells, row, out) -> {
      if (logical == LogicalType.UUID
          && cells.type().kind() == Kind.BYTES
          && cells.getBytes(row).length == 16) {
        out.writeString(logical.parse(HexFormat.of().formatHex(cells.getBytes(row))).toString());
      } else {
        out.writeString(
            logical == null ? text(cells, row) : logical.parse(text(cells, row)).toString());
      }
    };
  }

  /** A time that the clocks skipped, or showed twice, names no one instant. */
  private static Cast instant(ZoneRules zone) {
    return (cells, row, out) -> {
      long micros = cells.getLong(row);
      if (Math.abs(micros) == Long.MAX_VALUE) {
        out.writeTimestamp(micros);
        return;
      }
      List<ZoneOffset> offsets =
          zone.getValidOffsets(
              LocalDateTime.ofEpochSecond(Math.floorDiv(micros, 1_000_000), 0, ZoneOffset.UTC));
      Validate.isTrue(offsets.size() == 1);
      out.writeTimestamp(Math.subtractExact(micros, offsets.get(0).getTotalSeconds() * 1_000_000L));
    };
  }

  private static boolean bool(Column cells, int row) {
    if (cells.type().kind() == Kind.INT16 && (cells.getShort(row) & ~1) == 0) {
      return cells.getShort(row) == 1;
    }
    Boolean value = BooleanUtils.toBooleanObject(text(cells, row));
    Validate.isTrue(value != null);
    return Boolean.TRUE.equals(value);
  }

  /** A large float prints with fewer digits than it has. */
  private static BigDecimal whole(Column cells, int row) {
    return switch (cells.type().kind()) {
      case FLOAT32 -> new BigDecimal(cells.getFloat(row));
      case FLOAT64 -> new BigDecimal(cells.getDouble(row));
      default -> number(cells, row);
    };
  }

  /** An exponent could ask for any amount of memory. */
  private static BigDecimal number(Column cells, int row) {
    BigDecimal value = new BigDecimal(text(cells, row)).stripTrailingZeros();
    Validate.isTrue(Math.abs(value.scale()) <= DataType.MAX_PRECISION);
    return value;
  }

  private static String text(Column cells, int row) {
    if (cells.type().kind() != Kind.BYTES) {
      return requireNonNull(Printer.text(cells, row));
    }
    byte[] bytes = cells.getBytes(row);
    Validate.isTrue(Utf8.isValid(bytes, 0, bytes.length));
    return new String(bytes, UTF_8);
  }
}
