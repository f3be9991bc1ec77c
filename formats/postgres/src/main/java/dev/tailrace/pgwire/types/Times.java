package dev.tailrace.pgwire.types;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.pgwire.Wire;
import dev.tailrace.pipeline.contract.UnfitValueException;
import java.time.LocalDate;

/** Reads dates and times as the server prints them in ISO style and UTC. */
final class Times {
  private static final long DAY_MICROS = 86_400_000_000L;

  private int next;

  static long timeOfDay(long micros) {
    if (micros >= DAY_MICROS) {
      throw new UnfitValueException("24:00, which is no time of day", true);
    }
    return micros;
  }

  static long since1970(long since2000) {
    // The largest long stands for infinity.
    if (since2000 >= Long.MAX_VALUE - Wire.EPOCH_MICROS) {
      throw new UnfitValueException("a timestamp after the year 294247", true);
    }
    return since2000 + Wire.EPOCH_MICROS;
  }

  void date(byte[] wire, int at, int length, RowWriter out) {
    int infinite = infinite(wire, at, length);
    next = at;
    out.writeDate(infinite != 0 ? infinite * Integer.MAX_VALUE : (int) days(wire, at + length));
  }

  void time(byte[] wire, int at, int length, RowWriter out) {
    next = at;
    out.writeTime(timeOfDay(micros(wire, at + length)));
  }

  void timestamp(byte[] wire, int at, int length, RowWriter out) {
    int infinite = infinite(wire, at, length);
    next = at;
    out.writeTimestamp(
        infinite != 0
            ? infinite * Long.MAX_VALUE
            : since1970(
                (days(wire, at + length) - Wire.EPOCH_DAYS) * DAY_MICROS
                    + micros(wire, at + length)));
  }

  /** 1 for infinity, -1 for -infinity, else 0. */
  private static int infinite(byte[] wire, int at, int length) {
    return wire[at + length - 1] != 'y' ? 0 : wire[at] == '-' ? -1 : 1;
  }

  private long days(byte[] wire, int end) {
    int year = number(wire, end);
    boolean beforeChrist = wire[end - 1] == 'C';
    return LocalDate.of(beforeChrist ? 1 - year : year, number(wire, end), number(wire, end))
        .toEpochDay();
  }

  private long micros(byte[] wire, int end) {
    long micros =
        ((number(wire, end) * 60L + number(wire, end)) * 60 + number(wire, end)) * 1_000_000;
    if (next < end && wire[next - 1] == '.') {
      for (int worth = 100_000; next < end && isDigit(wire[next]); worth /= 10) {
        micros += (long) (wire[next++] - '0') * worth;
      }
    }
    return micros;
  }

  /** Reads digits, and steps over the separator after them. */
  private int number(byte[] wire, int end) {
    int value = 0;
    while (next < end && isDigit(wire[next])) {
      value = value * 10 + wire[next++] - '0';
    }
    next++;
    return value;
  }

  private static boolean isDigit(byte character) {
    return character >= '0' && character <= '9';
  }
}
