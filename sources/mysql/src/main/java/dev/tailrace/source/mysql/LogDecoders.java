package dev.tailrace.source.mysql;

import dev.tailrace.builder.RowWriter;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.UUID;

/** Decodes a row's values where they lie in an event, with one decoder chosen for each column. */
final class LogDecoders {
  private static final int[] DIGIT_BYTES = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  private static final int[] POWERS = {
    1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000
  };
  // By the bytes of a fraction of a second, the microseconds in one of its units.
  private static final int[] FRACTION_MICROS = {0, 10_000, 100, 1};

  @FunctionalInterface
  interface Decoder {
    void decode(byte[] event, int at, int length, RowWriter out);
  }

  private LogDecoders() {}

  static Decoder of(Cells cells) {
    boolean unsigned = cells.column.unsigned();
    return switch (cells.type) {
      case TINYINT, SMALLINT, MEDIUMINT, INT, BIGINT ->
          (event, at, length, out) -> {
            int spare = Long.SIZE - 8 * length;
            long bits = BinlogEvent.little(event, at, length);
            cells.whole(unsigned ? bits : (bits << spare) >> spare, out);
          };
      case YEAR ->
          (event, at, length, out) ->
              cells.whole(event[at] == 0 ? 0 : 1900 + (event[at] & 0xff), out);
      case DECIMAL -> (event, at, length, out) -> decimal(cells, event, at, out);
      case FLOAT ->
          (event, at, length, out) ->
              cells.real(Float.intBitsToFloat((int) BinlogEvent.little(event, at, 4)), out);
      case DOUBLE ->
          (event, at, length, out) ->
              cells.real(Double.longBitsToDouble(BinlogEvent.little(event, at, 8)), out);
      case DATE ->
          (event, at, length, out) -> {
            int date = (int) BinlogEvent.little(event, at, 3);
            cells.moment(date >> 9, (date >> 5) & 15, date & 31, 0, out);
          };
      case DATETIME ->
          (event, at, length, out) -> {
            long packed = BinlogEvent.big(event, at, 5);
            int months = (int) (packed >> 22) & 0x1ffff;
            cells.moment(
                months / 13,
                months % 13,
                (int) (packed >> 17) & 31,
                clock(packed & 0x1ffff) + fraction(event, at + 5, length - 5),
                out);
          };
      case TIMESTAMP ->
          (event, at, length, out) ->
              cells.instant(
                  BinlogEvent.big(event, at, 4) * 1_000_000 + fraction(event, at + 4, length - 4),
                  out);
      case TIME -> (event, at, length, out) -> cells.duration(time(event, at, length), out);
      case CHAR, VARCHAR, TEXT -> cells::text;
      case BIT, VARBINARY, BLOB, GEOMETRY, VECTOR -> cells::bytes;
      case BINARY, UUID, INET4, INET6 -> cells::padded;
      case ENUM, SET ->
          (event, at, length, out) -> cells.labelled(BinlogEvent.little(event, at, length), out);
      case JSON ->
          (event, at, length, out) ->
              out.writeString(JsonText.of(Arrays.copyOfRange(event, at, at + length)));
    };
  }

  /** Hours above six bits each of minutes and seconds. */
  private static long clock(long packed) {
    return ((packed >> 12) * 3600 + ((packed >> 6) & 63) * 60 + (packed & 63)) * 1_000_000;
  }

  private static long fraction(byte[] event, int at, int length) {
    return BinlogEvent.big(event, at, length) * FRACTION_MICROS[length];
  }

  /** The clock and its fraction are one number, with half of its range added. */
  private static long time(byte[] event, int at, int length) {
    long signed = BinlogEvent.big(event, at, length) - (1L << (8 * length - 1));
    long size = Math.abs(signed);
    int bits = 8 * (length - 3);
    return Long.signum(signed)
        * (clock(size >> bits) + (size & ((1L << bits) - 1)) * FRACTION_MICROS[length - 3]);
  }

  static int decimalBytes(int precision, int scale) {
    int whole = precision - scale;
    return 4 * (whole / 9 + scale / 9) + DIGIT_BYTES[whole % 9] + DIGIT_BYTES[scale % 9];
  }

  /**
   * Groups of nine digits, with a shorter one at each end. The first bit is flipped, and a negative
   * number has all its bits flipped.
   */
  private static void decimal(Cells cells, byte[] event, int start, RowWriter out) {
    int precision = cells.column.length();
    int whole = precision - cells.column.scale();
    boolean negative = event[start] >= 0;
    long small = 0;
    BigInteger large = BigInteger.ZERO;
    for (int done = 0, at = start; done < precision; ) {
      int digits = (done == 0 && whole % 9 != 0) ? whole % 9 : Math.min(9, precision - done);
      int bits = 8 * DIGIT_BYTES[digits];
      long group =
          BinlogEvent.big(event, at, bits / 8)
              ^ (at == start ? 1L << (bits - 1) : 0)
              ^ (negative ? (1L << bits) - 1 : 0);
      if (precision <= 18) {
        small = small * POWERS[digits] + group;
      } else {
        large = large.multiply(BigInteger.valueOf(POWERS[digits])).add(BigInteger.valueOf(group));
      }
      done += digits;
      at += bits / 8;
    }
    if (precision <= 18) {
      cells.unscaled(negative ? -small : small, out);
    } else {
      cells.decimal(new BigDecimal(negative ? large.negate() : large, cells.column.scale()), out);
    }
  }
}
