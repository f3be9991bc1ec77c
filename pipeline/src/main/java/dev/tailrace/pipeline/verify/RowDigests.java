package dev.tailrace.pipeline.verify;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Printer;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import net.jpountz.xxhash.XXHash64;
import net.jpountz.xxhash.XXHashFactory;

/**
 * Hashes the text of every cell into 64 bits for each row, and as many for its key. A cell and its
 * printed form give the same. One thread uses it.
 */
public final class RowDigests {
  private static final XXHash64 HASH = XXHashFactory.fastestJavaInstance().hash64();
  private static final long NULL = 0x9E3779B97F4A7C15L;
  private static final int PIECE_BYTES = 1 << 20;
  private static final int MOST_COPIED_BYTES = 16 << 20;

  private final StringBuilder text = new StringBuilder();
  private byte[] bytes = new byte[256];
  private long[] keys = {};
  private long[] rows = {};

  /** Makes {@link #key} and {@link #row} those of this batch. */
  public void compute(Batch batch) {
    batch.check();
    rows = new long[batch.rows()];
    List<Integer> key = batch.schema().key();
    key.forEach(column -> add(batch.column(column)));
    keys = key.isEmpty() ? rows : rows.clone();
    IntStream.range(0, batch.schema().size())
        .filter(column -> !key.contains(column))
        .forEach(column -> add(batch.column(column)));
  }

  public long key(int row) {
    return keys[row];
  }

  public long row(int row) {
    return rows[row];
  }

  /** Each cell is hashed with the digest so far as its seed. */
  private void add(Column column) {
    boolean isText = column.type().kind() == Kind.STRING;
    // One copy of all the text is quickest, unless a huge value is among it.
    boolean copied = isText && rows.length > 0 && column.offset(rows.length) <= MOST_COPIED_BYTES;
    if (copied) {
      int length = column.offset(rows.length);
      column.values().getBytes(0, room(length), 0, length);
    }
    for (int row = 0; row < rows.length; row++) {
      if (!column.isPresent(row)) {
        rows[row] = HASH.hash(bytes, 0, 0, rows[row] ^ NULL);
      } else if (copied) {
        int start = column.offset(row);
        rows[row] = hash(start, column.offset(row + 1) - start, rows[row]);
      } else if (column.type().kind().isBinary()) {
        rows[row] = hashInPlace(column, row, rows[row]);
      } else {
        rows[row] = hash(0, print(column, row), rows[row]);
      }
    }
  }

  /** Long text is hashed piece by piece, and its length keeps those apart from the next cell. */
  private long hash(int start, int length, long seed) {
    long digest = seed + length;
    int done = 0;
    do {
      digest = HASH.hash(bytes, start + done, Math.min(PIECE_BYTES, length - done), digest);
      done += PIECE_BYTES;
    } while (done < length);
    return digest;
  }

  /** The same for a string or bytes cell, with only one piece of its text in memory at a time. */
  private long hashInPlace(Column column, int row, long seed) {
    boolean isText = column.type().kind() == Kind.STRING;
    int start = column.offset(row);
    int size = column.offset(row + 1) - start;
    int length = isText ? size : 2 + 2 * size;
    byte[] piece = room(Math.min(PIECE_BYTES, length));
    long digest = seed + length;
    int done = 0;
    do {
      int count = Math.min(PIECE_BYTES, length - done);
      if (isText) {
        column.values().getBytes(start + (long) done, piece, 0, count);
      } else {
        for (int i = 0; i < count; i += 2) {
          boolean prefix = done + i == 0;
          int value = prefix ? 0 : column.values().getByte(start + (done + i) / 2 - 1L);
          piece[i] = (byte) (prefix ? '\\' : HexFormat.of().toHighHexDigit(value));
          piece[i + 1] = (byte) (prefix ? 'x' : HexFormat.of().toLowHexDigit(value));
        }
      }
      digest = HASH.hash(piece, 0, count, digest);
      done += PIECE_BYTES;
    } while (done < length);
    return digest;
  }

  private int print(Column column, int row) {
    text.setLength(0);
    int length = Printer.append(column, row, text).length();
    if (column.type().kind().isNested()) {
      bytes = text.toString().getBytes(UTF_8);
      return bytes.length;
    }
    byte[] ascii = room(length);
    for (int i = 0; i < length; i++) {
      ascii[i] = (byte) text.charAt(i);
    }
    return length;
  }

  private byte[] room(int length) {
    bytes = bytes.length < length ? new byte[length] : bytes;
    return bytes;
  }
}
