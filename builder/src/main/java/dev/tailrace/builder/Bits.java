package dev.tailrace.builder;

import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.util.MemoryUtil;

/** A bitmap being written, in Arrow memory. A cell that is not marked costs no work. */
final class Bits {
  private final GrowingBuffer words;
  private final long flip;
  // The word after those in the buffer, before it is flipped.
  private long open;
  private int marks;

  /** An inverted one has a 0 for each mark, as Arrow's validity has for each null. */
  Bits(BatchPool.Shelf shelf, boolean inverted) {
    this.words = new GrowingBuffer(shelf);
    this.flip = inverted ? -1 : 0;
  }

  /** Each index is above the last. */
  void mark(int index) {
    closeWordsBefore(index);
    open |= 1L << index;
    marks++;
  }

  int marks() {
    return marks;
  }

  void reserve(long count) {
    words.reserve((count + Long.SIZE - 1) / Long.SIZE * Long.BYTES);
  }

  private void closeWordsBefore(int index) {
    while (words.size() < (long) (index / Long.SIZE) * Long.BYTES) {
      MemoryUtil.putLong(words.claim(Long.BYTES), open ^ flip);
      open = 0;
    }
  }

  /**
   * Gives so many bits, which include all marks, and starts again. See {@link GrowingBuffer#take}.
   */
  ArrowBuf take(int count, boolean full) {
    reserve(count);
    closeWordsBefore(count);
    if (count % Long.SIZE != 0) {
      MemoryUtil.putLong(words.claim(Long.BYTES), (open ^ flip) & ((1L << count) - 1));
    }
    open = 0;
    marks = 0;
    return words.take(full);
  }

  void discard() {
    words.discard();
  }
}
