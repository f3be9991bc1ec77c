package dev.tailrace.builder.keys;

import dev.tailrace.builder.Column;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;

/**
 * Byte strings stored end to end, and known by their number.
 *
 * <p>A row's key is the encoding of its key cells. Two keys are equal exactly when their cells are,
 * null being equal to null; and as unsigned bytes, integer keys sort as their numbers do. The key
 * index stores this encoding, so a change to it needs a new version there.
 */
public final class KeyList {
  private static final VarHandle LONG =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
  private static final VarHandle INT =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);

  private byte[] bytes = new byte[128];
  private int[] starts = new int[16];
  private int size;
  private int length;

  public int size() {
    return size;
  }

  /** The array that holds all keys. It is good until the next key is added. */
  public byte[] bytes() {
    return bytes;
  }

  public int start(int key) {
    return starts[key];
  }

  public int end(int key) {
    return starts[key + 1];
  }

  public int totalBytes() {
    return length;
  }

  /**
   * Adds the key that the columns numbered in {@code key} have in one row, and returns its number.
   */
  public int addRow(List<Column> columns, int[] key, int row) {
    for (int index : key) {
      putCell(columns.get(index), row);
    }
    return finish();
  }

  /** Adds the key made of one cell of each column, where -1 is null, and returns its number. */
  public int addCells(List<Column> columns, int[] cells) {
    for (int i = 0; i < cells.length; i++) {
      if (cells[i] < 0) {
        putByte(0);
      } else {
        putCell(columns.get(i), cells[i]);
      }
    }
    return finish();
  }

  /** Adds the bare bytes of a string or bytes cell, and returns their number. */
  public int addValue(Column column, int row) {
    putValue(column, row);
    return finish();
  }

  /** Forgets every key, and makes room for so many, if each is an integer. */
  void clear(int expected) {
    if (expected >= starts.length) {
      int room = expected + expected / 8 + 2;
      starts = new int[room];
      bytes = new byte[Math.max(bytes.length, Math.multiplyExact(room, 1 + Long.BYTES))];
    }
    truncate(0);
  }

  /** Keeps only the first {@code count} keys. */
  public void truncate(int count) {
    size = count;
    length = starts[count];
  }

  public int compare(int left, int right) {
    return compare(left, bytes, start(right), end(right));
  }

  public int compare(int key, byte[] other, int from, int to) {
    return Arrays.compareUnsigned(bytes, start(key), end(key), other, from, to);
  }

  /** Keys are mostly a few words long, where this beats a call to the JDK's comparison. */
  boolean equal(int left, int right) {
    int size = end(left) - start(left);
    if (size != end(right) - start(right)) {
      return false;
    }
    long differences = 0;
    for (int done = 0; done < size && differences == 0; done += Long.BYTES) {
      differences = word(start(left) + done, size - done) ^ word(start(right) + done, size - done);
    }
    return differences == 0;
  }

  public int hash(int key) {
    int end = end(key);
    long hash = (long) end - start(key);
    for (int at = start(key); at < end; at += Long.BYTES) {
      hash = mix(hash ^ word(at, end - at));
    }
    return (int) (mix(hash) >>> 32);
  }

  /** The next bytes, up to eight, as a number. */
  private long word(int at, int count) {
    return (long) LONG.get(bytes, at) >>> (Byte.SIZE * Math.max(0, Long.BYTES - count));
  }

  private static long mix(long value) {
    long product = value * 0x9E3779B97F4A7C15L;
    return product ^ product >>> 32;
  }

  private void putCell(Column column, int row) {
    if (!column.isPresent(row)) {
      if (column.isUnchanged(row)) {
        throw new IllegalArgumentException("a key cell cannot be unchanged");
      }
      putByte(0);
      return;
    }
    putByte(1);
    switch (column.type().kind()) {
      case BOOLEAN -> putByte(column.getBoolean(row) ? 1 : 0);
      case INT16 -> putInt(column.getShort(row));
      case INT32, DATE -> putInt(column.getInt(row));
      case INT64, TIME, TIMESTAMP -> putLong(column.getLong(row));
      // Text has one NaN and binary has many, and a row may arrive once in each form.
      case FLOAT32 -> putInt(Float.floatToIntBits(column.getFloat(row)));
      case FLOAT64 -> putLong(Double.doubleToLongBits(column.getDouble(row)));
      case DECIMAL -> {
        putLong(column.getDecimalHigh(row));
        putLong(column.getDecimalLow(row) ^ Long.MIN_VALUE);
      }
      case STRING, BYTES -> {
        putInt(column.offset(row + 1) - column.offset(row));
        putValue(column, row);
      }
      case STRUCT -> column.children().forEach(field -> putCell(field, row));
      case LIST, MAP, VECTOR -> {
        int end = column.offset(row + 1);
        putInt(end - column.offset(row));
        for (int i = column.offset(row); i < end; i++) {
          putCell(column.elements(), i);
        }
      }
    }
  }

  private void putValue(Column column, int row) {
    int start = column.offset(row);
    int count = column.offset(row + 1) - start;
    int at = claim(count);
    column.values().getBytes(start, bytes, at, count);
  }

  private void putByte(int value) {
    int at = claim(1);
    bytes[at] = (byte) value;
  }

  private void putInt(int value) {
    int at = claim(Integer.BYTES);
    INT.set(bytes, at, value ^ Integer.MIN_VALUE);
  }

  private void putLong(long value) {
    int at = claim(Long.BYTES);
    LONG.set(bytes, at, value ^ Long.MIN_VALUE);
  }

  private int claim(int count) {
    int at = length;
    length = Math.addExact(length, count);
    // A word can be read from any byte of a key.
    if (length > bytes.length - Long.BYTES) {
      bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(length, Long.BYTES), bytes.length * 2));
    }
    return at;
  }

  private int finish() {
    if (size + 1 == starts.length) {
      starts = Arrays.copyOf(starts, starts.length * 2);
    }
    starts[size + 1] = length;
    return size++;
  }
}
