package dev.tailrace.builder;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.util.List;
import java.util.Objects;
import java.util.function.ObjLongConsumer;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.jspecify.annotations.Nullable;

/**
 * One immutable Arrow column of a batch, which owns it. A cell is present, null or unchanged; Arrow
 * sees an unchanged cell as null.
 */
public final class Column {
  private final ColumnSpec spec;
  private final FieldVector vector;
  private final int size;
  private final int absent;
  private final ArrowBuf validity;
  // A nested column has no values of its own, and a fixed-width one no offsets: those are empty.
  private final ArrowBuf values;
  private final ArrowBuf offsets;
  private final int stride;
  private final @Nullable ArrowBuf unchanged;
  private final List<Column> children;
  private boolean freed;

  Column(ColumnSpec spec, FieldVector vector, @Nullable ArrowBuf unchanged) {
    Kind kind = spec.type().kind();
    ArrowBuf empty = vector.getAllocator().getEmpty();
    this.spec = spec;
    this.vector = vector;
    this.size = vector.getValueCount();
    this.absent = vector.getNullCount();
    this.validity = vector.getValidityBuffer();
    this.values = kind.isNested() ? empty : vector.getDataBuffer();
    this.offsets = kind.hasOffsets() ? vector.getOffsetBuffer() : empty;
    this.stride = spec.type().length();
    this.unchanged = unchanged;
    List<ColumnSpec> nested = spec.children();
    this.children =
        IntStream.range(0, nested.size())
            .mapToObj(i -> new Column(nested.get(i), vector.getChildrenFromFields().get(i), null))
            .toList();
  }

  /** A column on the memory of a vector, with references of its own. */
  static Column sharing(ColumnSpec spec, FieldVector from, @Nullable ArrowBuf unchanged) {
    if (unchanged != null) {
      unchanged.getReferenceManager().retain();
    }
    return new Column(spec, share(spec, from), unchanged);
  }

  /** The same cells under a spec of the same type, with references of their own. */
  Column share(ColumnSpec as) {
    return sharing(as, vector(), unchanged);
  }

  static FieldVector share(ColumnSpec spec, FieldVector from) {
    FieldVector shared = ArrowFields.toArrow(spec).createVector(from.getAllocator());
    load(shared, from);
    return shared;
  }

  private static void load(FieldVector into, FieldVector from) {
    into.loadFieldBuffers(
        new ArrowFieldNode(from.getValueCount(), from.getNullCount()), from.getFieldBuffers());
    for (int i = 0; i < into.getChildrenFromFields().size(); i++) {
      load(into.getChildrenFromFields().get(i), from.getChildrenFromFields().get(i));
    }
  }

  public ColumnSpec spec() {
    return spec;
  }

  public DataType type() {
    return spec.type();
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

  /** Whether each row from {@code start} up to {@code end} has a value. */
  public boolean allPresent(int start, int end) {
    checkLive();
    Objects.checkFromToIndex(start, end, size);
    return nextAbsent(start, end) == end;
  }

  public boolean isPresent(int row) {
    checkLive();
    Objects.checkIndex(row, size);
    return absent == 0 || bit(validity, row);
  }

  /** The first row from {@code row} on that has no value, or else {@code end}. */
  int nextAbsent(int row, int end) {
    int at = absent == 0 ? end : row;
    while (at < end) {
      int present =
          Integer.numberOfTrailingZeros(~((validity.getByte(at >>> 3) & 0xFF) >>> (at & 7)));
      if (present < Byte.SIZE - (at & 7)) {
        return Math.min(end, at + present);
      }
      at += present;
    }
    return end;
  }

  public boolean hasUnchanged() {
    return unchanged != null;
  }

  public boolean isUnchanged(int row) {
    return unchanged != null && bit(unchanged, row);
  }

  /** The same cells, with the unchanged ones as null. It is good while this column is. */
  public Column withoutMarks() {
    return unchanged == null ? this : new Column(spec, vector(), null);
  }

  @Nullable ArrowBuf unchangedMarks() {
    return unchanged;
  }

  public boolean getBoolean(int row) {
    return bit(values, row);
  }

  public short getShort(int row) {
    return values.getShort((long) row * Short.BYTES);
  }

  /** A cell of 32 bits; of a float, its bits. */
  public int getInt(int row) {
    return values.getInt((long) row * Integer.BYTES);
  }

  /** A cell of 64 bits; of a float, its bits. */
  public long getLong(int row) {
    return values.getLong((long) row * Long.BYTES);
  }

  public float getFloat(int row) {
    return Float.intBitsToFloat(getInt(row));
  }

  public double getDouble(int row) {
    return Double.longBitsToDouble(getLong(row));
  }

  public long getDecimalLow(int row) {
    return values.getLong(row * 16L);
  }

  public long getDecimalHigh(int row) {
    return values.getLong(row * 16L + Long.BYTES);
  }

  public BigDecimal getDecimal(int row) {
    return new Decimal128(getDecimalHigh(row), getDecimalLow(row)).toBigDecimal(type().scale());
  }

  /** A copy of a string or bytes cell. */
  public byte[] getBytes(int row) {
    byte[] bytes = new byte[offset(row + 1) - offset(row)];
    values.getBytes(offset(row), bytes);
    return bytes;
  }

  public String getString(int row) {
    return new String(getBytes(row), UTF_8);
  }

  /**
   * Where a cell starts in {@link #values} or in {@link #elements}. The next row's start ends it.
   */
  public int offset(int row) {
    return stride > 0 ? row * stride : offsets.getInt((long) row * Integer.BYTES);
  }

  /** The Arrow data buffer, for reading many cells at once. */
  public ArrowBuf values() {
    checkLive();
    return values;
  }

  /** All elements of a list or a vector, or all entries of a map. */
  public Column elements() {
    return children.get(0);
  }

  /** As {@link ColumnSpec#children}. A struct's fields go row for row with it. */
  public List<Column> children() {
    return children;
  }

  /** Visits each buffer with the number of its bytes that are in use. */
  void forEachBuffer(ObjLongConsumer<ArrowBuf> visitor) {
    checkLive();
    if (size == 0) {
      return;
    }
    Kind kind = type().kind();
    long bitmapBytes = (size + 7L) / 8;
    visitor.accept(validity, bitmapBytes);
    if (kind.hasOffsets()) {
      visitor.accept(offsets, (size + 1L) * Integer.BYTES);
    }
    if (kind.isBinary()) {
      // Clamped, so that a damaged offset changes the checksum instead of crashing it.
      visitor.accept(values, Math.min(Integer.toUnsignedLong(offset(size)), values.capacity()));
    } else if (!kind.isNested()) {
      visitor.accept(values, kind == Kind.BOOLEAN ? bitmapBytes : (long) size * kind.width());
    }
    children.forEach(child -> child.forEachBuffer(visitor));
    if (unchanged != null) {
      visitor.accept(unchanged, bitmapBytes);
    }
  }

  void free() {
    markFreed();
    vector.close();
    if (unchanged != null) {
      unchanged.close();
    }
  }

  private void markFreed() {
    freed = true;
    children.forEach(Column::markFreed);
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
