package dev.tailrace.builder;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.ToLongBiFunction;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * Immutable Arrow columns of equal length, sealed with a checksum. A batch of changes has {@link
 * Changes}; a batch from a copy has none, and its rows are inserts; a control batch has a {@link
 * Signal} and no rows.
 *
 * <p>A batch is reference counted. It starts with one reference, {@link #close} gives one back, and
 * the last frees the memory. Any use after that throws.
 */
public final class Batch implements AutoCloseable {
  private static final TableSchema NO_COLUMNS = new TableSchema(List.of(), List.of());

  private final Origin origin;
  private final TableSchema schema;
  private final int rows;
  private final List<Column> columns;
  private final List<Column> before;
  private final @Nullable Changes changes;
  private final @Nullable Signal signal;
  private final int checksum;
  private final AtomicInteger references = new AtomicInteger(1);
  // Gives the memory back: the columns are this batch's own, or those of one that it retains.
  private final Runnable free;

  Batch(
      Origin origin,
      TableSchema schema,
      int rows,
      List<Column> columns,
      List<Column> before,
      @Nullable Changes changes) {
    this(
        origin,
        schema,
        rows,
        columns,
        before,
        changes,
        null,
        () -> {
          columns.forEach(Column::free);
          before.forEach(Column::free);
        });
  }

  private Batch(
      Origin origin,
      TableSchema schema,
      int rows,
      List<Column> columns,
      List<Column> before,
      @Nullable Changes changes,
      @Nullable Signal signal,
      Runnable free) {
    this.origin = origin;
    this.schema = schema;
    this.rows = rows;
    this.columns = List.copyOf(columns);
    this.before = List.copyOf(before);
    this.changes = changes;
    this.signal = signal;
    this.free = free;
    this.checksum = Checksum.of(rows, columns, before, changes);
  }

  public static Batch control(Origin origin, Signal signal) {
    return new Batch(origin, NO_COLUMNS, 0, List.of(), List.of(), null, signal, () -> {});
  }

  public Origin origin() {
    return origin;
  }

  public TableId table() {
    return origin.table();
  }

  public TableSchema schema() {
    return schema;
  }

  public int rows() {
    return rows;
  }

  public @Nullable Signal signal() {
    return signal;
  }

  public List<Column> columns() {
    checkLive();
    return columns;
  }

  public Column column(int index) {
    return columns().get(index);
  }

  /** The before images, row for row; empty if no row has one. See {@link Changes#hasBefore}. */
  public List<Column> before() {
    checkLive();
    return before;
  }

  public @Nullable Changes changes() {
    checkLive();
    return changes;
  }

  public Operation operation(int row) {
    checkLive();
    Objects.checkIndex(row, rows);
    return changes == null ? Operation.INSERT : changes.operation(row);
  }

  /** The columns that hold the key which an updated or deleted row had before its change. */
  public List<Column> oldKeyColumns(int row) {
    return changes != null && changes.hasBefore(row) ? before() : columns();
  }

  /** The checksum that the batch was sealed with. */
  public int checksum() {
    return checksum;
  }

  /** The checksum of what is in memory now. */
  public int computeChecksum() {
    return Checksum.of(rows, columns(), before, changes);
  }

  /** Throws {@link DamagedBatchException} if the batch has changed since it was sealed. */
  public void check() {
    if (computeChecksum() != checksum) {
      throw new DamagedBatchException(origin);
    }
  }

  /** The bytes of the buffers that are in use. */
  public long logicalBytes() {
    return sum((buffer, used) -> used);
  }

  /** The bytes that the batch keeps allocated. */
  public long retainedBytes() {
    return sum((buffer, used) -> buffer.capacity());
  }

  private long sum(ToLongBiFunction<ArrowBuf, Long> measure) {
    long[] total = {0};
    for (List<Column> side : List.of(columns(), before)) {
      side.forEach(
          column ->
              column.forEachBuffer(
                  (buffer, used) -> total[0] += measure.applyAsLong(buffer, used)));
    }
    return total[0];
  }

  /** A view of the given rows, in the given order. It shares this batch's memory. */
  public BatchView select(int... selected) {
    checkLive();
    return new BatchView(this, selected.clone());
  }

  /** A view of the rows from {@code from} up to, not including, {@code to}. */
  public BatchView slice(int from, int to) {
    Objects.checkFromToIndex(from, to, rows);
    return select(IntStream.range(from, to).toArray());
  }

  /**
   * A new batch with the schema, columns and before images of {@code other}, and the origin and
   * operations of this one. It shares the memory of {@code other}; the caller still releases both.
   */
  public Batch withRows(Batch other) {
    check();
    other.check();
    if (other.rows != rows || other.before.isEmpty() != before.isEmpty()) {
      throw new IllegalArgumentException(
          "the new columns must match the old ones row for row, before images included");
    }
    return new Batch(
        origin,
        other.schema,
        rows,
        other.columns,
        other.before,
        changes,
        signal,
        other.retain()::close);
  }

  /**
   * Copies the rows of batches of one table and schema, in order, into one with the last one's
   * origin.
   */
  public static Batch concat(List<Batch> batches, BufferAllocator allocator) {
    return BatchView.copy(
        batches.stream().map(batch -> batch.slice(0, batch.rows)).toList(), allocator);
  }

  /** Takes one more reference. */
  public Batch retain() {
    count(1);
    return this;
  }

  /** Releases one reference. */
  @Override
  public void close() {
    if (count(-1) == 1) {
      free.run();
    }
  }

  private int count(int change) {
    int previous = references.getAndUpdate(count -> count == 0 ? 0 : count + change);
    if (previous == 0) {
      throw released();
    }
    return previous;
  }

  private void checkLive() {
    if (references.get() == 0) {
      throw released();
    }
  }

  private IllegalStateException released() {
    return new IllegalStateException(
        "batch " + origin.sequence() + " of " + origin.table() + " was released");
  }
}
