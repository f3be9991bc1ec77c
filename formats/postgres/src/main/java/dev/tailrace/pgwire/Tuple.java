package dev.tailrace.pgwire;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.pipeline.contract.Fault;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Where each cell of one row lies in a wire buffer. It is used again for every row. */
public final class Tuple {
  public static final int NULL = -1;
  public static final int UNCHANGED = -2;
  private static final int KEPT_BYTES = 1 << 20;

  public final int[] starts;

  /**
   * A value's length, or one of the two marks; or, negated, the length of one that was left out.
   */
  public final int[] lengths;

  public byte[] wire = new byte[0];

  // What lies past this in the buffer is left from other rows.
  private int end;

  public Tuple(int columns) {
    starts = new int[columns];
    lengths = new int[columns];
  }

  /** Whether a {@link RowTrimmer} has left out the cell's value. */
  public boolean isOmitted(int column) {
    return lengths[column] < UNCHANGED;
  }

  /** Points at a row of binary COPY: a count, then each cell's length and bytes. */
  public void readCopy(byte[] message, int at, int end) {
    int next = begin(message, at, end);
    for (int i = 0; i < starts.length; i++) {
      next = cell(i, next, NULL);
    }
    if (next != end) {
      throw malformed();
    }
  }

  /**
   * Points at pgoutput's TupleData, and returns where it ends.
   *
   * @param form {@code b} or {@code t}, as the stream was asked for
   */
  public int readLogged(byte[] message, int at, int end, byte form) {
    int next = begin(message, at, end);
    for (int i = 0; i < starts.length; i++) {
      byte kind = next < end ? message[next++] : 0;
      if (kind == form) {
        next = cell(i, next, 0);
      } else if (kind == 'n' || kind == 'u') {
        lengths[i] = kind == 'n' ? NULL : UNCHANGED;
      } else {
        throw malformed();
      }
    }
    return next;
  }

  /** Points a cell at the bytes after a length, and returns where they end. */
  private int cell(int column, int at, int shortest) {
    int room = end - at - Integer.BYTES;
    int length = room < 0 ? 0 : Wire.int32(wire, at);
    // The smallest int has no opposite, so it is no omitted length either.
    if (length > room || (length < shortest && -length <= RowTrimmer.SMALL_BYTES)) {
      throw malformed();
    }
    lengths[column] = length;
    starts[column] = at + Integer.BYTES;
    return at + Integer.BYTES + Math.max(length, 0);
  }

  /** Points at a row of text COPY, and undoes its escapes where they lie. */
  public void readText(byte[] line, int length) {
    wire = line;
    end = length;
    int last = length - 1;
    if (last < 0 || line[last] != '\n' || (starts.length == 0 && last > 0)) {
      throw malformed();
    }
    for (int i = 0, from = 0; i < starts.length; i++, from++) {
      starts[i] = from;
      if (line[from] == '\\' && line[from + 1] == 'N') {
        lengths[i] = NULL;
        from += 2;
      } else {
        while (line[from] != '\t' && line[from] != '\n' && line[from] != '\\') {
          from++;
        }
        int to = from;
        for (byte next = line[from]; next != '\t' && next != '\n'; next = line[++from]) {
          line[to++] = next == '\\' ? unescape(line[++from]) : next;
        }
        lengths[i] = to - starts[i];
      }
      if (i + 1 < starts.length ? line[from] != '\t' : from != last) {
        throw malformed();
      }
    }
  }

  private static byte unescape(byte letter) {
    int control = "btnvfr".indexOf(letter);
    if (control < 0 && letter != '\\') {
      throw malformed();
    }
    return control < 0 ? letter : (byte) ('\b' + control);
  }

  /** Lets go of the row's bytes if they are many, since the next row may be long in coming. */
  public void release() {
    if (wire.length > KEPT_BYTES) {
      wire = new byte[0];
    }
  }

  /** A new tuple on the same bytes. Each cell is the one here at its place, or null for -1. */
  public Tuple arranged(int[] places) {
    Tuple result = new Tuple(places.length);
    result.wire = wire;
    result.end = end;
    for (int i = 0; i < places.length; i++) {
      result.starts[i] = places[i] < 0 ? 0 : starts[places[i]];
      result.lengths[i] = places[i] < 0 ? NULL : lengths[places[i]];
    }
    return result;
  }

  /** Gives a cell a value in text form. It costs a copy of the row. */
  public void set(int column, @Nullable String text) {
    lengths[column] = NULL;
    if (text != null) {
      byte[] value = text.getBytes(UTF_8);
      starts[column] = end;
      lengths[column] = value.length;
      wire = Arrays.copyOf(wire, end + value.length);
      System.arraycopy(value, 0, wire, end, value.length);
      end = wire.length;
    }
  }

  /** A cell in text form, or null if it has no value. */
  public @Nullable String text(int column) {
    return lengths[column] < 0 ? null : new String(wire, starts[column], lengths[column], UTF_8);
  }

  /** Fills unchanged cells from the old row of the same message, where that has them. */
  public void fillFrom(Tuple old) {
    for (int i = 0; i < starts.length; i++) {
      if (lengths[i] == UNCHANGED && old.lengths[i] >= 0) {
        starts[i] = old.starts[i];
        lengths[i] = old.lengths[i];
      }
    }
  }

  private int begin(byte[] message, int at, int end) {
    this.wire = message;
    this.end = end;
    if (end - at < Short.BYTES || Wire.int16(message, at) != starts.length) {
      throw malformed();
    }
    return at + 2;
  }

  private static Fault malformed() {
    return new Fault.Stale("the server sent a row that does not have the table's columns");
  }
}
