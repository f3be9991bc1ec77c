package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import org.apache.arrow.memory.BufferAllocator;

/**
 * Keeps the rows that pass a test. An update that moves a row in or out becomes an insert or a
 * delete.
 */
public final class RowFilter {
  private final RowTest test;

  public RowFilter(RowTest test) {
    this.test = test;
  }

  /** The caller keeps the batch, and owns the result. */
  public Batch apply(Batch batch, BufferAllocator allocator) {
    Changes changes = batch.changes();
    if (changes == null || batch.before().isEmpty()) {
      return batch.view().filter(row -> test.passes(batch.columns(), row)).flatten(allocator);
    }
    batch.check();
    try (Builder out = Builder.unbounded(batch.table(), Part.STREAM, batch.schema(), allocator)) {
      for (int row = 0; row < batch.rows(); row++) {
        boolean is = test.passes(batch.columns(), row);
        boolean was = changes.hasBefore(row) ? test.passes(batch.before(), row) : is;
        if (was && is && changes.hasBefore(row)) {
          out.beginBefore();
          out.writeCells(batch.before(), row);
          out.endBefore();
        }
        if (was || is) {
          out.writeCells(is ? batch.columns() : batch.before(), row);
          out.endRow(
              !is ? Operation.DELETE : !was ? Operation.INSERT : changes.operation(row),
              changes.commit(row),
              changes.ordinal(row));
        }
      }
      return out.take();
    }
  }
}
