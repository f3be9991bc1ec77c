package dev.tailrace.parquet;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.zip.CRC32;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.PageType;
import org.apache.parquet.format.Util;

/** The page being encoded. One serves all the columns of a file. */
final class PageBuffer implements AutoCloseable {
  /** A finished page, its header included. */
  record Page(ByteBuffer buffer, int uncompressedSize) {
    int size() {
      return buffer.remaining();
    }

    void writeTo(OutputStream out) throws IOException {
      out.write(buffer.array(), buffer.arrayOffset(), size());
    }
  }

  // Only a page of one huge row is larger.
  private static final int KEPT_BYTES = 8 << 20;

  private static final int SMALL_HASH_LOG = 9;

  private final ZstdCompressCtx zstd = new ZstdCompressCtx().setLevel(1);
  private ByteBuffer bytes = ByteBuffer.allocate(0);
  private byte[] compressed = new byte[0];

  /** The buffer, with room for {@code more} bytes. It is good until the next call. */
  ByteBuffer room(long more) {
    if (bytes.remaining() < more) {
      int needed = Math.toIntExact(bytes.position() + more);
      bytes =
          ByteBuffer.allocate(needed + Math.min(needed / 4, 1 << 20))
              .order(ByteOrder.LITTLE_ENDIAN)
              .put(bytes.flip());
    }
    return bytes;
  }

  /**
   * Compresses the page, and empties the buffer.
   *
   * @param repeats if not, only near matches are looked for, which saves a third of the time
   */
  Page seal(PageType type, boolean repeats, Consumer<PageHeader> describe) throws IOException {
    int size = bytes.position();
    int bound = Math.toIntExact(Zstd.compressBound(size));
    if (compressed.length < bound) {
      compressed = new byte[bound];
    }
    zstd.setHashLog(repeats ? 0 : SMALL_HASH_LOG);
    int length = zstd.compressByteArray(compressed, 0, compressed.length, bytes.array(), 0, size);
    bytes.clear();
    CRC32 crc = new CRC32();
    crc.update(compressed, 0, length);
    PageHeader header = new PageHeader(type, size, length).setCrc((int) crc.getValue());
    describe.accept(header);
    ByteArrayOutputStream head = new ByteArrayOutputStream();
    Util.writePageHeader(header, head);
    byte[] page = Arrays.copyOf(head.toByteArray(), head.size() + length);
    System.arraycopy(compressed, 0, page, head.size(), length);
    if (size > KEPT_BYTES) {
      bytes = ByteBuffer.allocate(0);
      compressed = new byte[0];
    }
    return new Page(ByteBuffer.wrap(page), head.size() + size);
  }

  @Override
  public void close() {
    zstd.close();
  }
}
