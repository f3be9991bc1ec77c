package dev.tailrace.pipeline.verify;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Printer;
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
    if (isText && rows.length > 0) {
      int length = column.offset(rows.length);
      column.values().getBytes(0, room(length), 0, length);
    }
    for (int row = 0; row < rows.length; row++) {
      if (column.isPresent(row)) {
        int start = isText ? column.offset(row) : 0;
        int end = isText ? column.offset(row + 1) : print(column, row);
        rows[row] = HASH.hash(bytes, start, end - start, rows[row]);
      } else {
        rows[row] = HASH.hash(bytes, 0, 0, rows[row] ^ NULL);
      }
    }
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
