package dev.tailrace.builder;

import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import org.apache.arrow.flatbuf.Field;
import org.apache.arrow.flatbuf.KeyValue;
import org.apache.arrow.flatbuf.Schema;
import org.apache.arrow.flatbuf.Type;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.jspecify.annotations.Nullable;

/**
 * Checks the counts and offsets of an IPC stream against its bytes. Arrow's reader trusts them, and
 * so does whoever copies cells by address. A CRC does not help, since a topic's writer may have
 * sealed anything.
 */
final class IpcBounds {
  private static final int DEEPEST = 200;
  // Arrow would allocate whatever a union claims to have.
  private static final Set<Byte> REFUSED = Set.of(Type.Union, Type.NONE);

  // Parts of a message may point at one another, so that a short one could stand for a huge schema.
  private long bytesLeft;

  private IpcBounds(int messageBytes) {
    this.bytesLeft = messageBytes;
  }

  static void require(boolean sound) {
    if (!sound) {
      throw DamagedBatchException.unreadable();
    }
  }

  static void checkSchema(Schema schema, int messageBytes) {
    IpcBounds bounds = new IpcBounds(messageBytes);
    bounds.metadata(schema.customMetadataLength(), schema::customMetadata);
    bounds.fields(schema.fieldsLength(), schema::fields, 0);
  }

  private void fields(int count, IntFunction<Field> fields, int depth) {
    require(count >= 0 && depth <= DEEPEST);
    for (int i = 0; i < count; i++) {
      Field field = fields.apply(i);
      require(!REFUSED.contains(field.typeType()));
      spend(field.nameAsByteBuffer());
      metadata(field.customMetadataLength(), field::customMetadata);
      fields(field.childrenLength(), field::children, depth + 1);
    }
  }

  private void metadata(int count, IntFunction<KeyValue> entries) {
    for (int i = 0; i < count; i++) {
      spend(entries.apply(i).keyAsByteBuffer());
      spend(entries.apply(i).valueAsByteBuffer());
    }
  }

  private void spend(@Nullable ByteBuffer text) {
    bytesLeft -= Integer.BYTES + (text == null ? 0 : text.remaining());
    require(bytesLeft >= 0);
  }

  /** Every column must have just this many cells, and every cell must lie inside its buffers. */
  static void checkRecord(
      List<ColumnSpec> columns, int rows, List<ArrowFieldNode> nodes, List<ArrowBuf> buffers) {
    Iterator<ArrowFieldNode> nextNode = nodes.iterator();
    Iterator<ArrowBuf> nextBuffer = buffers.iterator();
    require(rows >= 0);
    for (ColumnSpec column : columns) {
      require(cells(column, nextNode, nextBuffer) == rows);
    }
    require(!nextNode.hasNext() && !nextBuffer.hasNext());
  }

  /** Returns how many cells the next column has. */
  private static int cells(
      ColumnSpec column, Iterator<ArrowFieldNode> nodes, Iterator<ArrowBuf> buffers) {
    Kind kind = column.type().kind();
    int cells = nodes.next().getLength();
    long bitmapBytes = (cells + 7L) / 8;
    require(cells >= 0 && buffers.next().capacity() >= bitmapBytes);
    long parts =
        kind.hasOffsets()
            ? lastOffset(buffers.next(), cells)
            : (long) cells * Math.max(1, column.type().length());
    if (!kind.isNested()) {
      long bytes = kind == Kind.BOOLEAN ? bitmapBytes : parts * Math.max(1, kind.width());
      require(buffers.next().capacity() >= bytes);
    }
    for (ColumnSpec child : column.children()) {
      require(cells(child, nodes, buffers) >= parts);
    }
    return cells;
  }

  private static int lastOffset(ArrowBuf offsets, int cells) {
    int last = 0;
    for (long i = 0; cells > 0 && i <= cells; i++) {
      int offset = offsets.getInt(i * Integer.BYTES);
      require(offset >= last);
      last = offset;
    }
    return last;
  }
}
