package dev.tailrace.parquet;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** Small integers in Parquet's hybrid encoding: one run if all are equal, else bit-packed. */
final class Runs {
  private int[] values = new int[64];
  private int count;
  private boolean equal = true;

  int count() {
    return count;
  }

  void add(int value) {
    if (count == values.length) {
      values = Arrays.copyOf(values, count * 2);
    }
    values[count++] = value;
    equal &= value == values[0];
  }

  /** Starts with one value so many times. Only a write may follow. */
  void repeat(int value, int times) {
    values[0] = value;
    count = times;
  }

  void clear() {
    count = 0;
    equal = true;
  }

  static int bitsFor(int largest) {
    return Integer.SIZE - Integer.numberOfLeadingZeros(largest);
  }

  /**
   * Writes definition or repetition levels, which have their length before them, and starts again.
   * Levels that can only be 0 are left out.
   */
  void writeLevels(int largest, PageBuffer page) {
    if (largest == 0) {
      clear();
      return;
    }
    int start = page.room(Integer.BYTES).putInt(0).position();
    write(bitsFor(largest), page);
    ByteBuffer out = page.room(0);
    out.putInt(start - Integer.BYTES, out.position() - start);
  }

  /** Writes the values, and starts again. The compressor finds the repeats that packing leaves. */
  void write(int bits, PageBuffer page) {
    int groups = (count + 7) / 8;
    ByteBuffer out = page.room(16 + (equal ? 0 : (long) groups * bits));
    if (equal) {
      varint(count << 1, out);
      for (int shift = 0; shift < bits; shift += Byte.SIZE) {
        out.put((byte) (values[0] >>> shift));
      }
    } else {
      varint((groups << 1) | 1, out);
      long pending = 0;
      int pendingBits = 0;
      for (int i = 0; i < groups * 8; i++) {
        pending |= (long) (i < count ? values[i] : 0) << pendingBits;
        for (pendingBits += bits;
            pendingBits >= Byte.SIZE;
            pendingBits -= Byte.SIZE, pending >>>= Byte.SIZE) {
          out.put((byte) pending);
        }
      }
    }
    clear();
  }

  private static void varint(int value, ByteBuffer out) {
    int rest = value;
    for (; rest > 0x7F; rest >>>= 7) {
      out.put((byte) (rest | 0x80));
    }
    out.put((byte) rest);
  }
}
