package dev.tailrace.builder;

import java.util.function.LongFunction;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.util.MemoryUtil;
import org.jspecify.annotations.Nullable;

/** Append-only Arrow memory. It checks its own capacity, so that writes can go by address. */
final class GrowingBuffer {
  private static final long MIN_CAPACITY = 64;
  // Arrow's offsets are 32-bit.
  private static final long MAX_CAPACITY = Integer.MAX_VALUE - 64;

  private final LongFunction<ArrowBuf> memory;
  private final ArrowBuf empty;
  private @Nullable ArrowBuf buffer;
  private long address;
  private long capacity;
  private long size;
  private long expected;

  GrowingBuffer(BatchPool.Shelf shelf) {
    this.memory = shelf.nextSlot();
    this.empty = shelf.allocator().getEmpty();
  }

  long size() {
    return size;
  }

  /** Returns the address of {@code bytes} new bytes, which is good until the next call. */
  long claim(int bytes) {
    long start = size;
    if (start + bytes > capacity) {
      grow(start + bytes);
    }
    size = start + bytes;
    return address + start;
  }

  /** Makes room for this many bytes in all. */
  void reserve(long bytes) {
    if (bytes > capacity) {
      grow(bytes);
    }
  }

  void putInt(int value) {
    MemoryUtil.putInt(claim(Integer.BYTES), value);
  }

  private void grow(long needed) {
    if (needed > MAX_CAPACITY) {
      throw new IllegalStateException("one column of a batch cannot hold more than 2 GB");
    }
    long wanted = Math.max(Math.max(needed, expected), Math.max(MIN_CAPACITY, capacity * 2));
    ArrowBuf larger = memory.apply(Math.min(wanted, MAX_CAPACITY));
    if (buffer != null) {
      larger.setBytes(0, buffer, 0, size);
      buffer.close();
    }
    buffer = larger;
    address = larger.memoryAddress();
    capacity = larger.capacity();
  }

  /**
   * Gives the memory to the caller and starts again.
   *
   * @param full whether the batch reached its limit, so that the next one is likely as large
   */
  ArrowBuf take(boolean full) {
    ArrowBuf taken = buffer == null ? empty : buffer.writerIndex(size);
    expected = full ? size + size / 16 : 0;
    buffer = null;
    capacity = 0;
    size = 0;
    return taken;
  }

  void discard() {
    take(false).close();
  }
}
