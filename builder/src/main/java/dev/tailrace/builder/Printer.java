package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import java.time.LocalDate;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Prints cells as Postgres does, in UTC and ISO style. A list is an array, a struct a composite, a
 * map an hstore, and a vector pgvector's.
 */
public final class Printer {
  private static final long DAY_MICROS = 86_400_000_000L;
  private static final String SPACES = " \t\n\r\f\u000b";

  private static final int HEX_PIECE_BYTES = 64 << 10;

  private Printer() {}

  /** The text of a cell, or null if it is null or unchanged. */
  public static @Nullable String text(Column column, int row) {
    if (!column.isPresent(row)) {
      return null;
    }
    return column.type().kind() == Kind.STRING
        ? column.getString(row)
        : append(column, row, new StringBuilder()).toString();
  }

  /** Appends the text of a cell that is present. */
  public static StringBuilder append(Column column, int row, StringBuilder out) {
    LogicalType logical = LogicalType.of(column.spec());
    return switch (column.type().kind()) {
      case BOOLEAN -> out.append(column.getBoolean(row) ? 't' : 'f');
      case INT16 ->
          logical == LogicalType.IP_PROTOCOL
              ? out.append(Addresses.printProtocol(column.getShort(row)))
              : out.append(column.getShort(row));
      case INT32 -> out.append(column.getInt(row));
      case INT64 ->
          logical == LogicalType.DURATION
              ? clock(column.getLong(row), out)
              : out.append(column.getLong(row));
      case FLOAT32 -> out.append(FloatText.of(column.getFloat(row)));
      case FLOAT64 -> out.append(FloatText.of(column.getDouble(row)));
      case DECIMAL -> out.append(column.getDecimal(row).toPlainString());
      case STRING -> out.append(column.getString(row));
      case BYTES -> hex(column, row, out);
      case DATE -> date(column.getInt(row), out);
      case TIME -> clock(column.getLong(row), out);
      case TIMESTAMP -> timestamp(column.getLong(row), column.type().utc(), out);
      case LIST, VECTOR -> list(column, row, out);
      case STRUCT -> struct(column, row, out);
      case MAP -> map(column, row, out);
    };
  }

  /** In pieces, so that a huge value is in memory only as its text. */
  private static StringBuilder hex(Column column, int row, StringBuilder out) {
    int start = column.offset(row);
    int end = column.offset(row + 1);
    out.append("\\x").ensureCapacity(out.length() + 2 * (end - start));
    byte[] piece = new byte[Math.min(end - start, HEX_PIECE_BYTES)];
    for (int at = start; at < end; at += piece.length) {
      int length = Math.min(end - at, piece.length);
      column.values().getBytes(at, piece, 0, length);
      HexFormat.of().formatHex(out, piece, 0, length);
    }
    return out;
  }

  private static StringBuilder date(int days, StringBuilder out) {
    return (days == Integer.MAX_VALUE || days == -Integer.MAX_VALUE)
        ? infinity(days, out)
        : out.append(day(days, out));
  }

  private static StringBuilder timestamp(long micros, boolean utc, StringBuilder out) {
    if (micros == Long.MAX_VALUE || micros == -Long.MAX_VALUE) {
      return infinity(micros, out);
    }
    String era = day(Math.floorDiv(micros, DAY_MICROS), out);
    return clock(Math.floorMod(micros, DAY_MICROS), out.append(' '))
        .append(utc ? "+00" : "")
        .append(era);
  }

  private static StringBuilder infinity(long sign, StringBuilder out) {
    return out.append(sign < 0 ? "-infinity" : "infinity");
  }

  /** Appends the date, and returns what must end the value. */
  private static String day(long days, StringBuilder out) {
    LocalDate date = LocalDate.ofEpochDay(days);
    padded(date.getYear() > 0 ? date.getYear() : 1L - date.getYear(), 4, out).append('-');
    padded(date.getDayOfMonth(), 2, padded(date.getMonthValue(), 2, out).append('-'));
    return date.getYear() > 0 ? "" : " BC";
  }

  private static StringBuilder clock(long micros, StringBuilder out) {
    long seconds = Math.abs(micros / 1_000_000);
    padded(seconds / 3600, 2, out.append(micros < 0 ? "-" : "")).append(':');
    padded(seconds % 60, 2, padded(seconds / 60 % 60, 2, out).append(':'));
    long fraction = Math.abs(micros % 1_000_000);
    int digits = 6;
    for (; fraction != 0 && fraction % 10 == 0; digits--) {
      fraction /= 10;
    }
    return fraction == 0 ? out : padded(fraction, digits, out.append('.'));
  }

  private static StringBuilder padded(long number, int digits, StringBuilder out) {
    long limit = 10;
    for (int more = 1; more < digits; more++, limit *= 10) {
      if (number < limit) {
        out.append('0');
      }
    }
    return out.append(number);
  }

  private static StringBuilder list(Column column, int row, StringBuilder out) {
    Column elements = column.elements();
    boolean vector =
        column.type().kind() == Kind.VECTOR
            || ("vector".equals(column.spec().logical()) && elements.type().kind() == Kind.FLOAT32);
    // The one built-in type whose own text has bare commas.
    String delimiter = "box".equals(column.spec().logical()) ? ";" : ",";
    String special = "{}\"\\" + SPACES + delimiter;
    out.append(vector ? '[' : '{');
    for (int start = column.offset(row), end = column.offset(row + 1), i = start; i < end; i++) {
      String text = text(elements, i);
      out.append(i > start ? delimiter : "");
      if (text == null) {
        out.append("NULL");
      } else if (elements.type().kind() != Kind.LIST
          && (text.equalsIgnoreCase("NULL") || needsQuotes(text, special))) {
        quoted(text, "\\\"", out);
      } else {
        out.append(text);
      }
    }
    return out.append(vector ? ']' : '}');
  }

  private static StringBuilder struct(Column column, int row, StringBuilder out) {
    char before = '(';
    for (Column field : column.children()) {
      String text = text(field, row);
      out.append(before);
      before = ',';
      if (text != null && needsQuotes(text, "(),\"\\" + SPACES)) {
        quoted(text, "\"\"", out);
      } else if (text != null) {
        out.append(text);
      }
    }
    return out.append(')');
  }

  private static StringBuilder map(Column column, int row, StringBuilder out) {
    List<Column> entry = column.elements().children();
    for (int start = column.offset(row), end = column.offset(row + 1), i = start; i < end; i++) {
      quoted(requireNonNull(text(entry.get(0), i)), "\\\"", out.append(i > start ? ", " : ""))
          .append("=>");
      String value = text(entry.get(1), i);
      if (value == null) {
        out.append("NULL");
      } else {
        quoted(value, "\\\"", out);
      }
    }
    return out;
  }

  private static boolean needsQuotes(String text, String special) {
    return text.isEmpty() || text.chars().anyMatch(character -> special.indexOf(character) >= 0);
  }

  private static StringBuilder quoted(String text, String quote, StringBuilder out) {
    return out.append('"').append(text.replace("\\", "\\\\").replace("\"", quote)).append('"');
  }
}
