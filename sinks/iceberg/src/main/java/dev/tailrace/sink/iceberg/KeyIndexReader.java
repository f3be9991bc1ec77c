package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.keys.KeyList;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * Looks for a window's keys in the index of one data file. It reads only the blocks that could hold
 * one.
 */
final class KeyIndexReader {
  private final RandomAccessFile index;
  private final Probes probes;
  private final KeyList keys;
  private final int[] sorted;
  private final LiveFile file;
  private byte[] bytes = new byte[0];
  private ByteBuffer block = ByteBuffer.wrap(bytes);
  // Entries are checked only as they are looked at, which few of a block are.
  private boolean damaged;

  KeyIndexReader(RandomAccessFile index, Probes probes, LiveFile file) {
    this.index = index;
    this.probes = probes;
    this.keys = probes.keys();
    this.sorted = probes.sorted();
    this.file = file;
  }

  /**
   * Deletes each live row that a probe wants. Returns false at damage; what was found before it
   * stands.
   */
  boolean search() throws IOException {
    long trailerAt = index.length() - KeyIndexWriter.TRAILER_BYTES;
    if (trailerAt < 0) {
      return false;
    }
    index.seek(trailerAt);
    int length = index.readInt();
    int crc = index.readInt();
    if (index.readInt() != KeyIndexWriter.MAGIC
        || length < 0
        || length > trailerAt
        || !read(trailerAt - length, length, crc)) {
      return false;
    }
    ByteBuffer directory = ByteBuffer.wrap(Arrays.copyOf(bytes, length));
    long blocksEnd = trailerAt - length;
    long at = 0;
    for (; directory.hasRemaining() && probes.missing() > 0; at += length) {
      if (!hasEntry(directory)) {
        return false;
      }
      length = directory.getInt();
      crc = directory.getInt();
      int from = firstProbe(directory, 0);
      int to = firstProbe(directory, 1);
      while (from < to && !probes.wants(sorted[from])) {
        from++;
      }
      if (from < to && (at + length > trailerAt || !read(at, length, crc) || !hasEntries())) {
        return false;
      }
      for (int i = from, entry = 0; i < to && !damaged; i++) {
        entry = probes.wants(sorted[i]) ? searchBlock(sorted[i], entry) : entry;
      }
    }
    // A trailer of zeros has the right CRC for an empty directory.
    return !damaged && (directory.hasRemaining() || at == blocksEnd);
  }

  /** Whether a length, a CRC and two fences come next. */
  private static boolean hasEntry(ByteBuffer directory) {
    int next = directory.position() + 2 * Integer.BYTES;
    for (int fence = 0; fence < 2; fence++) {
      if (next >= directory.limit() || directory.get(next) < 0) {
        return false;
      }
      next += 1 + directory.get(next);
    }
    return next <= directory.limit() && directory.getInt(directory.position()) >= Integer.BYTES;
  }

  /** Whether the block that was read has room for as many entries as it claims. */
  private boolean hasEntries() {
    return block.getInt(0) >= 0 && 4 + 8L * block.getInt(0) <= block.limit();
  }

  private boolean read(long at, int length, int crc) throws IOException {
    if (block.capacity() < length) {
      bytes = new byte[length];
      block = ByteBuffer.wrap(bytes);
    }
    block.limit(length);
    index.seek(at);
    index.readFully(bytes, 0, length);
    return KeyIndexWriter.crc(bytes, length) == crc;
  }

  /** Reads a fence, and finds the first probe that compares to it as {@code least} or more. */
  private int firstProbe(ByteBuffer directory, int least) {
    int size = directory.get();
    int start = directory.arrayOffset() + directory.position();
    directory.position(directory.position() + size);
    int low = 0;
    for (int high = sorted.length; low < high; ) {
      int middle = (low + high) >>> 1;
      int key = sorted[middle];
      int end = Math.min(keys.end(key), keys.start(key) + KeyIndexWriter.FENCE_BYTES);
      if (Arrays.compareUnsigned(
              keys.bytes(), keys.start(key), end, directory.array(), start, start + size)
          < least) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /** Looks from an entry on, and returns where a larger key's search may start. */
  private int searchBlock(int key, int from) {
    int count = block.getInt(0);
    int low = from;
    for (int high = count; low < high; ) {
      int middle = (low + high) >>> 1;
      if (compare(key, middle, count) > 0) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    for (; low < count && probes.wants(key) && compare(key, low, count) == 0; low++) {
      int position = block.getInt(4 + 8 * low);
      damaged |= position < 0 || position >= file.file.recordCount();
      if (!damaged && file.delete(position)) {
        probes.found(key, file, position);
      }
    }
    return low;
  }

  private int compare(int key, int entry, int count) {
    int start = entry == 0 ? 4 + 8 * count : block.getInt(8 * entry);
    int end = block.getInt(8 + 8 * entry);
    damaged |= start < 0 || start > end || end > block.limit();
    return damaged ? -1 : keys.compare(key, bytes, start, end);
  }
}
