package dev.tailrace.builder;

import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.arrow.memory.BufferAllocator;

/**
 * Some rows of a batch. A view holds no reference, so it is good only while the batch is; no
 * receiver takes one, so it is compacted before it is handed on.
 */
public final class BatchView {
  private final Batch batch;
  private final int[] rows;

  BatchView(Batch batch, int[] rows) {
    for (int row : rows) {
      Objects.checkIndex(row, batch.rows());
    }
    this.batch = batch;
    this.rows = rows;
  }

  public int rows() {
    return rows.length;
  }

  public BatchView select(int... selected) {
    return new BatchView(batch, Arrays.stream(selected).map(row -> rows[row]).toArray());
  }

  /** Copies the rows into a batch of their own, with their operations, marks and before images. */
  public Batch compact(BufferAllocator allocator) {
    return copy(List.of(this), allocator);
  }

  static Batch copy(List<BatchView> views, BufferAllocator allocator) {
    if (views.isEmpty()) {
      throw new IllegalArgumentException("there are no batches to join");
    }
    Batch last = views.get(views.size() - 1).batch;
    try (Builder builder =
        Builder.unbounded(last.table(), last.origin().part(), last.schema(), allocator)) {
      for (BatchView view : views) {
        Batch batch = view.batch;
        if (batch.signal() != null
            || !batch.table().equals(last.table())
            || !batch.schema().equals(last.schema())) {
          throw new IllegalArgumentException("only rows of one table and one schema can be joined");
        }
        batch.check();
        for (int row : view.rows) {
          copyRow(batch, row, builder);
        }
      }
      return builder.cut(last.origin(), false);
    }
  }

  private static void copyRow(Batch batch, int row, RowWriter into) {
    Changes changes = batch.changes();
    if (changes != null && changes.hasBefore(row)) {
      into.beginBefore();
      into.writeCells(batch.before(), row);
      into.endBefore();
    }
    into.writeCells(batch.columns(), row);
    if (changes == null) {
      into.endRow();
    } else {
      into.endRow(changes.operation(row), changes.commit(row), changes.ordinal(row));
    }
  }
}
