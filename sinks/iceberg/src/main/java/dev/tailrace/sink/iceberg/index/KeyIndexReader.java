package dev.tailrace.sink.iceberg.index;

import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.FILTER_WORDS;
import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.INT;
import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.LONG;
import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.PAGE_BYTES;
import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.PAGE_SLOTS;
import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.SLOT_BYTES;
import static dev.tailrace.sink.iceberg.index.KeyIndexWriter.TRAILER_BYTES;

import dev.tailrace.builder.keys.KeyList;
import dev.tailrace.sink.iceberg.io.LiveFile;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;

/**
 * Looks for a window's keys in the index of one data file. It goes through each run once, in the
 * order of the hashes.
 */
final class KeyIndexReader {
  private static final int READ_AHEAD = 128 << 10;
  // One read costs about as much as copying this many bytes more.
  private static final int READ_COST = 8 << 10;
  private static final int FIRST_WORDS = 3;

  private final FileChannel index;
  private final Probes probes;
  private final KeyList keys;
  private final LiveFile file;
  // For each probe that passes a run's filters: its key, and the start and length of its bucket.
  private final IntArrayList candidates = new IntArrayList();
  private byte[] bytes = new byte[0];
  private ByteBuffer buffer = ByteBuffer.wrap(bytes);
  private long bufferAt;

  KeyIndexReader(FileChannel index, Probes probes, LiveFile file) {
    this.index = index;
    this.probes = probes;
    this.keys = probes.keys();
    this.file = file;
  }

  /**
   * Deletes each live row that a probe wants. Returns false at damage; what was found before it
   * stands.
   */
  boolean search() throws IOException {
    long trailerAt = index.size() - TRAILER_BYTES;
    if (trailerAt < 0) {
      return false;
    }
    int trailer = load(trailerAt, TRAILER_BYTES, 0);
    int length = buffer.getInt(trailer);
    int crc = buffer.getInt(trailer + 4);
    if (buffer.getInt(trailer + 8) != KeyIndexWriter.MAGIC || length < 0 || length > trailerAt) {
      return false;
    }
    long runsEnd = trailerAt - length;
    int start = load(runsEnd, length, 0);
    ByteBuffer directory = ByteBuffer.wrap(Arrays.copyOfRange(bytes, start, start + length));
    if (KeyIndexWriter.crc(directory.array(), 0, length) != crc) {
      return false;
    }
    long at = 0;
    while (directory.hasRemaining() && probes.missing() > 0) {
      if (!hasEntry(directory)) {
        return false;
      }
      int keyBytes = directory.getInt();
      int buckets = directory.getInt();
      long end = at + keyBytes + (buckets + PAGE_SLOTS - 1L) / PAGE_SLOTS * PAGE_BYTES;
      byte[] least = fence(directory);
      byte[] greatest = fence(directory);
      boolean overlaps =
          compareToFence(probes.greatest(), least) >= 0
              && compareToFence(probes.least(), greatest) <= 0;
      if (keyBytes < 0
          || buckets < 1
          || end > runsEnd
          || end - at > Integer.MAX_VALUE
          || (overlaps
              && !(filter(at + keyBytes, end, buckets, least, greatest)
                  && searchBuckets(at, keyBytes)))) {
        return false;
      }
      at = end;
    }
    // A trailer of zeros has the right CRC for an empty directory.
    return directory.hasRemaining() || at == runsEnd;
  }

  /** Whether two numbers and two fences come next. */
  private static boolean hasEntry(ByteBuffer directory) {
    int next = directory.position() + 2 * Integer.BYTES;
    for (int fence = 0; fence < 2; fence++) {
      if (next >= directory.limit() || directory.get(next) < 0) {
        return false;
      }
      next += 1 + directory.get(next);
    }
    return next <= directory.limit();
  }

  private static byte[] fence(ByteBuffer directory) {
    byte[] fence = new byte[directory.get()];
    directory.get(fence);
    return fence;
  }

  private int compareToFence(int key, byte[] fence) {
    return Arrays.compareUnsigned(
        keys.bytes(),
        keys.start(key),
        Math.min(keys.end(key), keys.start(key) + KeyIndexWriter.FENCE_BYTES),
        fence,
        0,
        fence.length);
  }

  /**
   * Has some bytes of the file in the buffer, and returns where. It reads on up to {@code limit},
   * for those that will be wanted next.
   */
  private int load(long at, int length, long limit) throws IOException {
    if (at < bufferAt || at + length > bufferAt + buffer.limit()) {
      int size = (int) Math.max(length, Math.min(READ_AHEAD, limit - at));
      if (bytes.length < size) {
        bytes = probes.scratch(size);
        buffer = ByteBuffer.wrap(bytes);
      }
      buffer.clear().limit(size);
      while (buffer.hasRemaining()) {
        if (index.read(buffer, at + buffer.position()) < 0) {
          throw new EOFException("a key index was cut short while it was read");
        }
      }
      bufferAt = at;
    }
    return (int) (at - bufferAt);
  }

  private boolean isSealed(int start, int length) {
    return KeyIndexWriter.crc(bytes, start, length - 4) == buffer.getInt(start + length - 4);
  }

  private boolean filter(long pagesAt, long end, int buckets, byte[] least, byte[] greatest)
      throws IOException {
    long low = Probes.prefix(least, 0, least.length);
    long high = Probes.prefix(greatest, 0, greatest.length);
    candidates.clear();
    int waiting = probes.dropFound();
    long limit = (long) waiting * READ_COST > end - pagesAt ? end : 0;
    int loaded = -1;
    int pageStart = 0;
    for (int i = 0; i < waiting; i++) {
      // Files mostly have ranges of keys, and most of a window's keys are in another's. One
      // comparison is easier to predict than two.
      if (Long.compareUnsigned(probes.prefix(i) - low, high - low) > 0) {
        continue;
      }
      long hash = probes.hash(i);
      int bucket = KeyIndexWriter.bucket(hash, buckets);
      if (bucket / PAGE_SLOTS != loaded) {
        loaded = bucket / PAGE_SLOTS;
        pageStart = load(pagesAt + (long) loaded * PAGE_BYTES, PAGE_BYTES, limit);
        if (!isSealed(pageStart, PAGE_BYTES)) {
          return false;
        }
      }
      int slot = pageStart + bucket % PAGE_SLOTS * SLOT_BYTES;
      // Most keys fail the first words, and a test after each word would be hard to predict.
      if (passes(hash, slot, 0, FIRST_WORDS)
          && passes(hash, slot, FIRST_WORDS, FILTER_WORDS)
          && probes.wants(probes.key(i))) {
        candidates.add(probes.key(i));
        candidates.add(buffer.getInt(slot + SLOT_BYTES - 8));
        candidates.add(buffer.getInt(slot + SLOT_BYTES - 4));
      }
    }
    return true;
  }

  private boolean passes(long hash, int slot, int fromWord, int toWord) {
    long absent = 0;
    for (int word = fromWord; word < toWord; word++) {
      absent |= KeyIndexWriter.bit(hash, word) & ~(long) LONG.get(bytes, slot + word * Long.BYTES);
    }
    return absent == 0;
  }

  private boolean searchBuckets(long runAt, int keyBytes) throws IOException {
    long limit = candidates.size() / 3L * READ_COST > keyBytes ? runAt + keyBytes : 0;
    for (int i = 0; i < candidates.size(); i += 3) {
      int offset = candidates.getInt(i + 1);
      int length = candidates.getInt(i + 2);
      if (offset < 0 || length < 4 || length > keyBytes - offset) {
        return false;
      }
      int start = load(runAt + offset, length, limit);
      boolean checked = i > 0 && offset == candidates.getInt(i - 2);
      if (!(checked || isSealed(start, length))
          || !searchBucket(candidates.getInt(i), start, start + length - 4)) {
        return false;
      }
    }
    return true;
  }

  private boolean searchBucket(int key, int from, int end) {
    int length = keys.end(key) - keys.start(key);
    byte lastByte = keys.bytes()[keys.end(key) - 1];
    boolean wanted = probes.wants(key);
    for (int at = from; at < end && wanted; ) {
      int size = end - at < 8 ? -1 : (int) INT.get(bytes, at + 4);
      if (size < 0 || size > end - at - 8) {
        return false;
      }
      // Keys that share a bucket mostly differ in their last byte.
      if (size == length
          && bytes[at + 7 + size] == lastByte
          && keys.compare(key, bytes, at + 8, at + 8 + size) == 0) {
        int position = buffer.getInt(at);
        if (position < 0 || position >= file.file.recordCount()) {
          return false;
        }
        if (file.delete(position)) {
          probes.found(key, file, position);
          wanted = probes.wants(key);
        }
      }
      at += 8 + size;
    }
    return true;
  }
}
