package dev.tailrace.builder;

import java.util.Arrays;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;

/** A bitmap being written. Unlike a BitSet, it hands over its words without a copy on the heap. */
final class Bits {
  private long[] words = {};
  private int ones;

  /** Each index comes once. */
  void set(int index) {
    int word = index >>> 6;
    if (word >= words.length) {
      words = Arrays.copyOf(words, Math.max(word + 1, 2 * words.length));
    }
    words[word] |= 1L << index;
    ones++;
  }

  int ones() {
    return ones;
  }

  /** Gives the first {@code count} bits, which include all that are set, and starts again. */
  ArrowBuf take(int count, boolean inverted, BufferAllocator allocator) {
    int length = (count + Long.SIZE - 1) / Long.SIZE;
    ArrowBuf buffer = allocator.buffer((long) length * Long.BYTES);
    for (int i = 0; i < length; i++) {
      long word = i < words.length ? words[i] : 0;
      long used = i < count / Long.SIZE ? -1 : (1L << count) - 1;
      buffer.setLong((long) i * Long.BYTES, inverted ? ~word & used : word);
    }
    Arrays.fill(words, 0, Math.min(length, words.length), 0);
    ones = 0;
    return buffer;
  }
}
