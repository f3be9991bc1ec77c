package dev.tailrace.sink.postgres;

import dev.tailrace.builder.Column;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** A growing buffer of what is to be sent. */
final class Bytes {
  private byte[] array = new byte[4096];
  private ByteBuffer buffer = ByteBuffer.wrap(array);

  /** The buffer, with room for {@code more} bytes. It is good until the next call. */
  ByteBuffer room(int more) {
    if (buffer.remaining() < more) {
      int size = size();
      array = Arrays.copyOf(array, Math.addExact(size, Math.max(more, size)));
      buffer = ByteBuffer.wrap(array).position(size);
    }
    return buffer;
  }

  /** Adds the bytes of a string or bytes cell. */
  void put(Column column, int row) {
    int start = column.offset(row);
    int length = column.offset(row + 1) - start;
    int at = room(length).position();
    column.values().getBytes(start, array, at, length);
    buffer.position(at + length);
  }

  byte[] array() {
    return array;
  }

  int size() {
    return buffer.position();
  }

  void clear() {
    buffer.clear();
  }
}
