package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import java.util.Objects;
import java.util.function.ObjLongConsumer;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/**
 * One immutable Arrow column of a batch, which owns it. A cell is present, null or unchanged; Arrow
 * sees an unchanged cell as null. Floats are read as their bits, through getInt and getLong.
 */
public final class Column {
  private final DataType type;
  private final FieldVector vector;
  private final int size;
  private final int absent;
  private final ArrowBuf validity;
  // A list has no values of its own, and a fixed-width column no offsets: those are empty.
  private final ArrowBuf values;
  private final ArrowBuf offsets;
  private final @Nullable ArrowBuf unchanged;
  private final @Nullable Column elements;
  private boolean freed;

  Column(DataType type, FieldVector vector, @Nullable ArrowBuf unchanged) {
    DataType element = type.element();
    ArrowBuf empty = vector.getAllocator().getEmpty();
    this.type = type;
    this.vector = vector;
    this.size = vector.getValueCount();
    this.absent = vector.getNullCount();
    this.validity = vector.getValidityBuffer();
    this.values = element == null ? vector.getDataBuffer() : empty;
    this.offsets = element != null || type.kind().isBinary() ? vector.getOffsetBuffer() : empty;
    this.unchanged = unchanged;
    this.elements =
        element == null ? null : new Column(element, vector.getChildrenFromFields().get(0), null);
  }

  public DataType type() {
    return type;
  }

  public int size() {
    return size;
  }

  /** The Arrow vector, which must be neither changed nor closed. */
  public FieldVector vector() {
    checkLive();
    return vector;
  }

  public boolean allPresent() {
    return absent == 0;
  }

  public boolean isPresent(int row) {
    checkLive();
    Objects.checkIndex(row, size);
    return absent == 0 || bit(validity, row);
  }

  public boolean hasUnchanged() {
    return unchanged != null;
  }

  public boolean isUnchanged(int row) {
    return unchanged != null && bit(unchanged, row);
  }

  public boolean getBoolean(int row) {
    return bit(values, row);
  }

  public short getShort(int row) {
    return values.getShort((long) row * Short.BYTES);
  }

  public int getInt(int row) {
    return values.getInt((long) row * Integer.BYTES);
  }

  public long getLong(int row) {
    return values.getLong((long) row * Long.BYTES);
  }

  public long getDecimalLow(int row) {
    return values.getLong(row * 16L);
  }

  public long getDecimalHigh(int row) {
    return values.getLong(row * 16L + Long.BYTES);
  }

  /**
   * Where a cell starts in {@link #values} or in {@link #elements}. The next row's start ends it.
   */
  public int offset(int row) {
    return offsets.getInt((long) row * Integer.BYTES);
  }

  /** The Arrow data buffer, for reading many cells at once. */
  public ArrowBuf values() {
    checkLive();
    return values;
  }

  public Column elements() {
    return requireNonNull(elements, "only a list has elements");
  }

  /** Visits each buffer with the number of its bytes that are in use. */
  void forEachBuffer(ObjLongConsumer<ArrowBuf> visitor) {
    checkLive();
    long bitmapBytes = (size + 7L) / 8;
    long offsetBytes = (size + 1L) * Integer.BYTES;
    visitor.accept(validity, bitmapBytes);
    switch (type.kind()) {
      case BOOLEAN -> visitor.accept(values, bitmapBytes);
      case STRING, BYTES -> {
        visitor.accept(offsets, offsetBytes);
        // Clamped, so that a damaged offset changes the checksum instead of crashing it.
        visitor.accept(values, Math.min(Integer.toUnsignedLong(offset(size)), values.capacity()));
      }
      case LIST -> {
        visitor.accept(offsets, offsetBytes);
        elements().forEachBuffer(visitor);
      }
      default -> visitor.accept(values, (long) size * type.kind().width());
    }
    if (unchanged != null) {
      visitor.accept(unchanged, bitmapBytes);
    }
  }

  void free() {
    for (Column column = this; column != null; column = column.elements) {
      column.freed = true;
    }
    vector.close();
    if (unchanged != null) {
      unchanged.close();
    }
  }

  private void checkLive() {
    if (freed) {
      throw new IllegalStateException("this column's batch was released");
    }
  }

  private static boolean bit(ArrowBuf bitmap, int index) {
    return (bitmap.getByte(index >>> 3) >> (index & 7) & 1) != 0;
  }
}
