package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.keys.KeyList;
import it.unimi.dsi.fastutil.ints.IntArrays;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;

/**
 * Writes the index of one data file: blocks of sorted keys, then a directory of them. Keys are
 * sorted a bounded number at a time, so blocks may overlap. docs/formats.md gives the layout.
 */
final class KeyIndexWriter implements Receiver {
  static final int MAGIC = 0x54524B31;

  /** The directory has only this much of a block's first and last key. */
  static final int FENCE_BYTES = 64;

  static final int TRAILER_BYTES = 12;
  private static final int BLOCK_BYTES = 16 << 10;

  private final OutputStream out;
  private final long sortBytes;
  private final ByteArrayOutputStream directoryBytes = new ByteArrayOutputStream();
  private final DataOutputStream directory = new DataOutputStream(directoryBytes);
  private final KeyList keys = new KeyList();
  private int firstPosition;

  KeyIndexWriter(OutputStream out, long sortBytes) {
    this.out = out;
    this.sortBytes = sortBytes;
  }

  /** The numbers of the keys, in key order. */
  static int[] order(KeyList keys) {
    int[] order = IntStream.range(0, keys.size()).toArray();
    // A merge sort takes one pass over keys that are in order already, as they often are.
    IntArrays.mergeSort(order, keys::compare);
    return order;
  }

  static int crc(byte[] bytes, int length) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, 0, length);
    return (int) crc.getValue();
  }

  /** Takes the file's next rows, with only the key's columns. */
  @Override
  public void accept(Batch batch) {
    int[] all = batch.schema().identity();
    for (int row = 0; row < batch.rows(); row++) {
      keys.addRow(batch.columns(), all, row);
    }
    try {
      if (keys.totalBytes() + 12L * keys.size() >= sortBytes) {
        writeBlocks();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    batch.close();
  }

  private void writeBlocks() throws IOException {
    int[] order = order(keys);
    for (int from = 0, to = 0; from < order.length; from = to) {
      int length = Integer.BYTES;
      for (; to < order.length && length < BLOCK_BYTES; to++) {
        length += 2 * Integer.BYTES + keys.end(order[to]) - keys.start(order[to]);
      }
      writeBlock(order, from, to, length);
    }
    firstPosition = Math.addExact(firstPosition, keys.size());
    keys.truncate(0);
  }

  private void writeBlock(int[] order, int from, int to, int length) throws IOException {
    ByteBuffer block = ByteBuffer.allocate(length).putInt(to - from);
    int end = Integer.BYTES + (to - from) * 2 * Integer.BYTES;
    for (int i = from; i < to; i++) {
      int size = keys.end(order[i]) - keys.start(order[i]);
      System.arraycopy(keys.bytes(), keys.start(order[i]), block.array(), end, size);
      end += size;
      block.putInt(firstPosition + order[i]).putInt(end);
    }
    out.write(block.array());
    directory.writeInt(length);
    directory.writeInt(crc(block.array(), length));
    for (int key : new int[] {order[from], order[to - 1]}) {
      int size = Math.min(FENCE_BYTES, keys.end(key) - keys.start(key));
      directory.writeByte(size);
      directory.write(keys.bytes(), keys.start(key), size);
    }
  }

  void finish() throws IOException {
    writeBlocks();
    byte[] bytes = directoryBytes.toByteArray();
    out.write(bytes);
    out.write(
        ByteBuffer.allocate(TRAILER_BYTES)
            .putInt(bytes.length)
            .putInt(crc(bytes, bytes.length))
            .putInt(MAGIC)
            .array());
  }
}
