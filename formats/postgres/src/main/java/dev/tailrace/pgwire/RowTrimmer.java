package dev.tailrace.pgwire;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.IntFunction;

/**
 * Takes a message from the wire cell by cell, and leaves out the large values that nothing needs or
 * that take their row past the limit. Such a cell stays as its length, negated. What is left out is
 * never in memory.
 */
public final class RowTrimmer {
  /** The limit on the values of one row. */
  public static final int MOST_BYTES = 256 << 20;

  /** A cell up to this size is kept and not counted, so that a row can be named by its key. */
  static final int SMALL_BYTES = 8 << 10;

  private static final int PIECE_BYTES = 1 << 20;

  /** What a column's values count for. */
  public enum Use {
    UNREAD,
    PLAIN,
    /** Two characters are sent for each byte, which counts once. */
    HEX;

    public long size(int length) {
      return switch (this) {
        case UNREAD -> 0;
        case PLAIN -> length;
        case HEX -> (length - "\\x".length()) / 2;
      };
    }
  }

  /** Fills a stretch of an array with the message's next bytes. */
  @FunctionalInterface
  public interface Input {
    void read(byte[] into, int at, int length) throws IOException;
  }

  private final Input in;
  private final int limit;
  private int remaining;
  private byte[] kept = new byte[0];
  private int size;

  RowTrimmer(Input in, int length) {
    this(in, length, MOST_BYTES);
  }

  public RowTrimmer(Input in, int length, int limit) {
    this.in = in;
    this.remaining = length;
    this.limit = limit;
  }

  public boolean hasMore() {
    return remaining > 0;
  }

  /** Keeps the next bytes, and returns where they are in {@link #kept}. */
  public int keep(int length) throws IOException {
    take(length);
    if (length > kept.length - size) {
      // Mostly this is the size of all that is left, and then nothing is copied again.
      int spare = Math.min(remaining, Math.max(size, SMALL_BYTES));
      kept = Arrays.copyOf(kept, size + length + spare);
    }
    in.read(kept, size, length);
    size += length;
    return size - length;
  }

  /** The message so far. It is good until more is kept. */
  public byte[] kept() {
    return kept;
  }

  /** Reads a row of binary COPY. */
  public void copyRow(IntFunction<Use> columns) throws IOException {
    row(columns, false);
  }

  /** Reads pgoutput's TupleData. */
  public void loggedRow(IntFunction<Use> columns) throws IOException {
    row(columns, true);
  }

  private void row(IntFunction<Use> columns, boolean hasKinds) throws IOException {
    int at = keep(Short.BYTES);
    long total = 0;
    for (int column = 0, count = Wire.int16(kept, at); column < count; column++) {
      if (hasKinds) {
        at = keep(1);
        if (kept[at] == 'n' || kept[at] == 'u') {
          continue;
        }
      }
      at = keep(Integer.BYTES);
      int length = Wire.int32(kept, at);
      if (length < Tuple.NULL) {
        throw damaged();
      }
      Use use = length <= SMALL_BYTES ? Use.UNREAD : columns.apply(column);
      total += use.size(length);
      if (length > SMALL_BYTES && (use == Use.UNREAD || total > limit)) {
        ByteBuffer.wrap(kept).putInt(at, -length);
        skip(length);
      } else {
        keep(Math.max(length, 0));
      }
    }
  }

  /**
   * Reads a row of text COPY, which does not say where its cells end. It is kept whole, unless it
   * is longer than escapes can make one that is within the limit; then it comes back empty.
   */
  public byte[] textRow() throws IOException {
    if (remaining <= 2L * limit + limit / 8) {
      keep(remaining);
    }
    return skipRest();
  }

  /** The message, of which nothing may be left. */
  public byte[] finish() throws IOException {
    if (hasMore()) {
      throw damaged();
    }
    return size == kept.length ? kept : Arrays.copyOf(kept, size);
  }

  /** The message without what is left of it. */
  public byte[] skipRest() throws IOException {
    skip(remaining);
    return finish();
  }

  private void skip(int length) throws IOException {
    take(length);
    byte[] piece = new byte[Math.min(length, PIECE_BYTES)];
    for (int left = length; left > 0; left -= piece.length) {
      in.read(piece, 0, Math.min(left, piece.length));
    }
  }

  private void take(int length) throws IOException {
    if (length > remaining) {
      throw damaged();
    }
    remaining -= length;
  }

  private static IOException damaged() {
    return new IOException("a message is not as long as its parts");
  }
}
