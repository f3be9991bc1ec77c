package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** One column while it is being written. Nulls cost a bit each, and present cells cost none. */
final class ColumnBuffer {
  final Kind kind;
  final @Nullable ColumnBuffer parent;
  final @Nullable ColumnBuffer elements;
  private final DataType type;
  private final Field field;
  private final BufferAllocator allocator;
  private final GrowingBuffer values;
  private final GrowingBuffer offsets;
  private final BitSet nulls = new BitSet();
  private final BitSet unchanged = new BitSet();
  private final BitSet trues = new BitSet();
  private int count;

  ColumnBuffer(
      DataType type, Field field, @Nullable ColumnBuffer parent, BufferAllocator allocator) {
    this.kind = type.kind();
    this.type = type;
    this.field = field;
    this.parent = parent;
    this.allocator = allocator;
    this.values = new GrowingBuffer(allocator);
    this.offsets = new GrowingBuffer(allocator);
    DataType element = type.element();
    this.elements =
        element == null
            ? null
            : new ColumnBuffer(element, field.getChildren().get(0), this, allocator);
  }

  DataType type() {
    return type;
  }

  void putBoolean(boolean value) {
    trues.set(count++, value);
  }

  void putShort(short value) {
    MemoryUtil.putShort(values.claim(Short.BYTES), value);
    count++;
  }

  void putInt(int value) {
    values.putInt(value);
    count++;
  }

  void putLong(long value) {
    MemoryUtil.putLong(values.claim(Long.BYTES), value);
    count++;
  }

  void putDecimal(long high, long low) {
    long address = values.claim(2 * Long.BYTES);
    MemoryUtil.putLong(address, low);
    MemoryUtil.putLong(address + Long.BYTES, high);
    count++;
  }

  void putBytes(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    MemoryUtil.copyToMemory(bytes, offset, values.claim(length), length);
    endAt((int) values.size());
  }

  void endList() {
    endAt(requireNonNull(elements).count);
  }

  private void endAt(int offset) {
    if (count == 0) {
      offsets.putInt(0);
    }
    offsets.putInt(offset);
    count++;
  }

  void putNull() {
    nulls.set(count);
    switch (kind) {
      case BOOLEAN -> putBoolean(false);
      case INT16 -> putShort((short) 0);
      case INT32, FLOAT32, DATE -> putInt(0);
      case INT64, FLOAT64, TIME, TIMESTAMP -> putLong(0);
      case DECIMAL -> putDecimal(0, 0);
      case STRING, BYTES -> endAt((int) values.size());
      case LIST -> endList();
    }
  }

  void putUnchanged() {
    unchanged.set(count);
    putNull();
  }

  void padTo(int rows) {
    while (count < rows) {
      putNull();
    }
  }

  /** Copies a cell of the same type, and returns the bytes that it has beyond the type's width. */
  long putCell(Column from, int row) {
    if (!from.isPresent(row)) {
      if (from.isUnchanged(row)) {
        putUnchanged();
      } else {
        putNull();
      }
      return 0;
    }
    switch (kind) {
      case BOOLEAN -> putBoolean(from.getBoolean(row));
      case INT16 -> putShort(from.getShort(row));
      case INT32, FLOAT32, DATE -> putInt(from.getInt(row));
      case INT64, FLOAT64, TIME, TIMESTAMP -> putLong(from.getLong(row));
      case DECIMAL -> putDecimal(from.getDecimalHigh(row), from.getDecimalLow(row));
      case STRING, BYTES -> {
        int start = from.offset(row);
        int length = from.offset(row + 1) - start;
        MemoryUtil.copyMemory(from.values().memoryAddress() + start, values.claim(length), length);
        endAt((int) values.size());
        return length;
      }
      case LIST -> {
        ColumnBuffer into = requireNonNull(elements);
        long bytes = 0;
        for (int i = from.offset(row), end = from.offset(row + 1); i < end; i++) {
          bytes += into.cellWidth() + into.putCell(from.elements(), i);
        }
        endList();
        return bytes;
      }
    }
    return 0;
  }

  /** The bytes that every cell takes, whatever its value. */
  int cellWidth() {
    return kind == Kind.BOOLEAN ? 1 : kind.width() > 0 ? kind.width() : Integer.BYTES;
  }

  /** Turns the cells so far into an immutable column, with no copy, and starts again. */
  Column finish(boolean full) {
    FieldVector vector = field.createVector(allocator);
    ArrowBuf marks = unchanged.isEmpty() ? null : bitmap(unchanged, false);
    load(vector, full);
    return new Column(type, vector, marks);
  }

  private void load(FieldVector vector, boolean full) {
    if (count == 0 && (kind.isBinary() || kind == Kind.LIST)) {
      offsets.putInt(0);
    }
    ArrowBuf validity = bitmap(nulls, true);
    List<ArrowBuf> buffers =
        switch (kind) {
          case BOOLEAN -> List.of(validity, bitmap(trues, false));
          case STRING, BYTES -> List.of(validity, offsets.take(full), values.take(full));
          case LIST -> List.of(validity, offsets.take(full));
          default -> List.of(validity, values.take(full));
        };
    vector.loadFieldBuffers(new ArrowFieldNode(count, nulls.cardinality()), buffers);
    buffers.forEach(ArrowBuf::close);
    if (elements != null) {
      elements.load(vector.getChildrenFromFields().get(0), full);
    }
    nulls.clear();
    unchanged.clear();
    trues.clear();
    count = 0;
  }

  private ArrowBuf bitmap(BitSet bits, boolean inverted) {
    long[] words = bits.toLongArray();
    int length = (count + Long.SIZE - 1) / Long.SIZE;
    ArrowBuf buffer = allocator.buffer((long) length * Long.BYTES);
    for (int i = 0; i < length; i++) {
      long word = i < words.length ? words[i] : 0;
      long used = i < count / Long.SIZE ? -1 : (1L << count) - 1;
      buffer.setLong((long) i * Long.BYTES, inverted ? ~word & used : word);
    }
    return buffer;
  }

  void discard() {
    values.discard();
    offsets.discard();
    if (elements != null) {
      elements.discard();
    }
  }
}
