package dev.tailrace.sink.iceberg.index;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.keys.KeyList;
import it.unimi.dsi.fastutil.ints.IntArrayList;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32C;
import net.jpountz.xxhash.XXHash64;
import net.jpountz.xxhash.XXHashFactory;
import org.apache.commons.io.IOUtils;

/**
 * Writes the index of one data file. Keys are taken a bounded number at a time, and each such run
 * is a hash table: buckets of keys, and for each a slot with its place and a Bloom filter. So a
 * search reads two bytes for each key of a file, and the keys themselves only where it will most
 * likely find one. docs/internals/formats.md gives the layout.
 */
final class KeyIndexWriter {
  static final int MAGIC = 0x54524B32;

  /** The directory has only this much of a run's least and greatest key. */
  static final int FENCE_BYTES = 64;

  static final int TRAILER_BYTES = 12;
  static final int FILTER_WORDS = 8;
  static final int SLOT_BYTES = FILTER_WORDS * Long.BYTES + 2 * Integer.BYTES;
  static final int PAGE_SLOTS = 56;
  static final int PAGE_BYTES = PAGE_SLOTS * SLOT_BYTES + Integer.BYTES;

  private static final int BUCKET_KEYS = 32;
  // With more buckets, the bits that choose one would be among those that the filter takes.
  private static final int MOST_KEYS = 1 << 20;
  private static final XXHash64 HASH = XXHashFactory.fastestJavaInstance().hash64();

  static final VarHandle LONG =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
  static final VarHandle INT =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);

  private final OutputStream out;
  private final long runBytes;
  private final ByteArrayOutputStream directoryBytes = new ByteArrayOutputStream();
  private final DataOutputStream directory = new DataOutputStream(directoryBytes);
  private final KeyList keys = new KeyList();
  private final IntArrayList positions = new IntArrayList();

  KeyIndexWriter(OutputStream out, long runBytes) {
    this.out = out;
    this.runBytes = runBytes;
  }

  static long hash(KeyList keys, int key) {
    return HASH.hash(keys.bytes(), keys.start(key), keys.end(key) - keys.start(key), 0);
  }

  /** It rises with the upper half of the hash, taken as unsigned. */
  static int bucket(long hash, int buckets) {
    return (int) (((hash >>> 32) * buckets) >>> 32);
  }

  /** The bit that a key sets in one word of a filter. */
  static long bit(long hash, int word) {
    return 1L << (hash >>> (6 * word));
  }

  static int crc(byte[] bytes, int from, int length) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, from, length);
    return (int) crc.getValue();
  }

  /** Takes more rows, with only the key's columns. */
  void add(Batch batch, int[] rowPositions) {
    int[] all = batch.schema().identity();
    for (int row = 0; row < batch.rows(); row++) {
      keys.addRow(batch.columns(), all, row);
      positions.add(rowPositions[row]);
    }
    try {
      if (2L * keys.totalBytes() + 22L * keys.size() >= runBytes || keys.size() >= MOST_KEYS) {
        writeRun();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void writeRun() throws IOException {
    int count = keys.size();
    if (count == 0) {
      return;
    }
    int buckets = (count + BUCKET_KEYS - 1) / BUCKET_KEYS;
    byte[] pages = new byte[(buckets + PAGE_SLOTS - 1) / PAGE_SLOTS * PAGE_BYTES];
    int[] bucketOf = new int[count];
    // By bucket, at first its length, and then where its next key goes.
    int[] next = new int[buckets];
    int least = 0;
    int greatest = 0;
    for (int key = 0; key < count; key++) {
      long hash = hash(keys, key);
      int bucket = bucket(hash, buckets);
      bucketOf[key] = bucket;
      next[bucket] += 2 * Integer.BYTES + keys.end(key) - keys.start(key);
      for (int word = 0, at = slot(bucket); word < FILTER_WORDS; word++, at += Long.BYTES) {
        LONG.set(pages, at, (long) LONG.get(pages, at) | bit(hash, word));
      }
      if (keys.compare(key, greatest) > 0) {
        greatest = key;
      } else if (keys.compare(key, least) < 0) {
        least = key;
      }
    }
    int written = 0;
    for (int bucket = 0; bucket < buckets; bucket++) {
      int length = next[bucket] + Integer.BYTES;
      INT.set(pages, slot(bucket) + SLOT_BYTES - 8, written);
      INT.set(pages, slot(bucket) + SLOT_BYTES - 4, length);
      next[bucket] = written;
      written = Math.addExact(written, length);
    }
    for (int at = 0; at < pages.length; at += PAGE_BYTES) {
      INT.set(pages, at + PAGE_BYTES - 4, crc(pages, at, PAGE_BYTES - 4));
    }
    // For each thread, the JDK keeps a native buffer as large as its largest write to a file.
    IOUtils.writeChunked(filled(bucketOf, next, written), out);
    IOUtils.writeChunked(pages, out);

    directory.writeInt(written);
    directory.writeInt(buckets);
    for (int key : new int[] {least, greatest}) {
      int size = Math.min(FENCE_BYTES, keys.end(key) - keys.start(key));
      directory.writeByte(size);
      directory.write(keys.bytes(), keys.start(key), size);
    }
    keys.truncate(0);
    positions.clear();
  }

  /** Where a bucket's slot starts among the pages. */
  static int slot(int bucket) {
    return bucket / PAGE_SLOTS * PAGE_BYTES + bucket % PAGE_SLOTS * SLOT_BYTES;
  }

  /** All buckets, each with its keys in file order, and then its CRC. */
  private byte[] filled(int[] bucketOf, int[] next, int length) {
    byte[] all = new byte[length];
    for (int key = 0; key < bucketOf.length; key++) {
      int at = next[bucketOf[key]];
      int size = keys.end(key) - keys.start(key);
      INT.set(all, at, positions.getInt(key));
      INT.set(all, at + Integer.BYTES, size);
      System.arraycopy(keys.bytes(), keys.start(key), all, at + 2 * Integer.BYTES, size);
      next[bucketOf[key]] = at + 2 * Integer.BYTES + size;
    }
    int start = 0;
    for (int end : next) {
      INT.set(all, end, crc(all, start, end - start));
      start = end + Integer.BYTES;
    }
    return all;
  }

  void finish() throws IOException {
    writeRun();
    byte[] bytes = directoryBytes.toByteArray();
    out.write(bytes);
    out.write(
        ByteBuffer.allocate(TRAILER_BYTES)
            .putInt(bytes.length)
            .putInt(crc(bytes, 0, bytes.length))
            .putInt(MAGIC)
            .array());
  }
}
