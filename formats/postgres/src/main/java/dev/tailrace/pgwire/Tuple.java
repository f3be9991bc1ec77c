package dev.tailrace.pgwire;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.pipeline.contract.Fault;
import java.util.Objects;
import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/** Where each cell of one row lies in a wire buffer. It is used again for every row. */
public final class Tuple {
  public static final int NULL = -1;
  public static final int UNCHANGED = -2;

  public final int[] starts;

  /** A value's length, or one of the two marks. */
  public final int[] lengths;

  public byte[] wire = new byte[0];

  public Tuple(int columns) {
    starts = new int[columns];
    lengths = new int[columns];
  }

  /** Points at a row of binary COPY: a count, then each cell's length and bytes. */
  public void readCopy(byte[] message, int at) {
    int next = begin(message, at);
    for (int i = 0; i < starts.length; i++) {
      lengths[i] = Math.max(Wire.int32(message, next), NULL);
      starts[i] = next + 4;
      next = starts[i] + Math.max(lengths[i], 0);
    }
    if (next != message.length) {
      throw malformed();
    }
  }

  /**
   * Points at pgoutput's TupleData, and returns where it ends.
   *
   * @param form {@code b} or {@code t}, as the stream was asked for
   */
  public int readLogged(byte[] message, int at, byte form) {
    int next = begin(message, at);
    for (int i = 0; i < starts.length; i++) {
      byte kind = message[next++];
      if (kind == form) {
        lengths[i] = Wire.int32(message, next);
        starts[i] = next + 4;
        Objects.checkFromIndexSize(starts[i], lengths[i], message.length);
        next = starts[i] + lengths[i];
      } else if (kind == 'n' || kind == 'u') {
        lengths[i] = kind == 'n' ? NULL : UNCHANGED;
      } else {
        throw malformed();
      }
    }
    return next;
  }

  /** Points at a row of text COPY, and undoes its escapes where they lie. */
  public void readText(byte[] line) {
    wire = line;
    int from = 0;
    for (int i = 0; i < starts.length; i++) {
      if (from >= line.length) {
        throw malformed();
      }
      boolean isNull = line[from] == '\\' && line[from + 1] == 'N';
      starts[i] = from;
      while (line[from] != '\t' && line[from] != '\n' && line[from] != '\\') {
        from++;
      }
      int to = from;
      for (byte next = line[from++]; next != '\t' && next != '\n'; next = line[from++]) {
        line[to++] = next == '\\' ? unescape(line[from++]) : next;
      }
      lengths[i] = isNull ? NULL : to - starts[i];
    }
    if (from != line.length) {
      throw malformed();
    }
  }

  private static byte unescape(byte letter) {
    int control = "btnvfr".indexOf(letter);
    return control < 0 ? letter : (byte) ('\b' + control);
  }

  /** A new tuple on the same bytes. Each cell is the one here at its place, or null for -1. */
  public Tuple arranged(int[] places) {
    Tuple result = new Tuple(places.length);
    result.wire = wire;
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
      starts[column] = wire.length;
      lengths[column] = value.length;
      wire = ArrayUtils.addAll(wire, value);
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

  private int begin(byte[] message, int at) {
    wire = message;
    if (Wire.int16(message, at) != starts.length) {
      throw malformed();
    }
    return at + 2;
  }

  private static Fault malformed() {
    return new Fault.Stale("the server sent a row that does not have the table's columns");
  }
}
