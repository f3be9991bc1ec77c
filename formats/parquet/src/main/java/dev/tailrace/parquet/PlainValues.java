package dev.tailrace.parquet;

import dev.tailrace.builder.Column;
import java.nio.ByteBuffer;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.parquet.format.Type;

/**
 * Writes a run of a column's present cells in Parquet's PLAIN encoding, and widens their bounds.
 */
final class PlainValues {
  private PlainValues() {}

  static void write(
      ParquetField field, Column values, int from, int to, PageBuffer page, Bounds bounds) {
    switch (values.type().kind()) {
      case BOOLEAN -> booleans(values, from, to, page.room((to - from + 7L) / 8), bounds);
      case STRING, BYTES ->
          binary(
              values,
              from,
              to,
              page.room(4L * (to - from) + values.offset(to) - values.offset(from)),
              bounds);
      default -> {
        ByteBuffer out =
            page.room((long) Math.max(Integer.BYTES, values.type().kind().width()) * (to - from));
        int start = out.position();
        if (field.physical() == Type.FIXED_LEN_BYTE_ARRAY) {
          wideDecimals(values, from, to, field.fixedLength(), out, bounds);
        } else {
          fixedWidth(field.physical(), values, from, to, out);
          bound(field.physical(), out, start, bounds);
        }
      }
    }
  }

  private static void fixedWidth(Type physical, Column values, int from, int to, ByteBuffer out) {
    int width = values.type().kind().width();
    int stored = (physical == Type.INT32 || physical == Type.FLOAT) ? Integer.BYTES : Long.BYTES;
    boolean all = values.allPresent(from, to);
    if (width == stored && all) {
      // Arrow's layout is Parquet's.
      copy(values, (long) from * width, (to - from) * width, out);
      return;
    }
    ArrowBuf data = values.values();
    for (int row = from; row < to; row++) {
      // Little-endian, so a narrow decimal's value is in its first bytes.
      long at = (long) row * width;
      if (!all && !values.isPresent(row)) {
        continue;
      }
      if (stored == Long.BYTES) {
        out.putLong(data.getLong(at));
      } else {
        out.putInt(width == Short.BYTES ? data.getShort(at) : data.getInt(at));
      }
    }
  }

  private static void bound(Type physical, ByteBuffer page, int start, Bounds bounds) {
    int end = page.position();
    switch (physical) {
      case INT32 -> {
        for (int at = start; at < end; at += Integer.BYTES) {
          bounds.add(page.getInt(at));
        }
      }
      case FLOAT -> {
        for (int at = start; at < end; at += Float.BYTES) {
          bounds.addReal(page.getFloat(at));
        }
      }
      case DOUBLE -> {
        for (int at = start; at < end; at += Double.BYTES) {
          bounds.addReal(page.getDouble(at));
        }
      }
      default -> {
        for (int at = start; at < end; at += Long.BYTES) {
          bounds.add(page.getLong(at));
        }
      }
    }
  }

  private static void wideDecimals(
      Column values, int from, int to, int length, ByteBuffer out, Bounds bounds) {
    ByteBuffer big = ByteBuffer.allocate(16);
    byte[] bytes = big.array();
    for (int row = from; row < to; row++) {
      if (values.isPresent(row)) {
        big.putLong(0, values.getDecimalHigh(row)).putLong(Long.BYTES, values.getDecimalLow(row));
        out.put(bytes, 16 - length, length);
        bytes[16 - length] ^= Byte.MIN_VALUE;
        bounds.addBytes(bytes, 16 - length, 16);
      }
    }
  }

  private static void booleans(Column values, int from, int to, ByteBuffer out, Bounds bounds) {
    int bits = 0;
    int count = 0;
    for (int row = from; row < to; row++) {
      if (values.isPresent(row)) {
        int bit = values.getBoolean(row) ? 1 : 0;
        bounds.add(bit);
        bits |= bit << (count++ % 8);
        if (count % 8 == 0) {
          out.put((byte) bits);
          bits = 0;
        }
      }
    }
    if (count % 8 != 0) {
      out.put((byte) bits);
    }
  }

  private static void binary(Column values, int from, int to, ByteBuffer out, Bounds bounds) {
    boolean all = values.allPresent(from, to);
    for (int row = from, start = values.offset(from), end; row < to; row++, start = end) {
      end = values.offset(row + 1);
      if (all || values.isPresent(row)) {
        copy(values, start, end - start, out.putInt(end - start));
        int copied = out.arrayOffset() + out.position();
        bounds.addBytes(out.array(), copied - (end - start), copied);
      }
    }
  }

  private static void copy(Column values, long start, int length, ByteBuffer out) {
    values.values().getBytes(start, out.array(), out.arrayOffset() + out.position(), length);
    out.position(out.position() + length);
  }
}
