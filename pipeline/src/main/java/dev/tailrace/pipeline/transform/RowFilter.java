package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.pipeline.contract.Fault;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;

/**
 * Keeps the rows that pass {@code where}. An update that moves a row in or out becomes an insert or
 * a delete.
 */
final class RowFilter {
  private final int[] columns;
  private final CellTest[] tests;

  RowFilter(int[] columns, CellTest[] tests) {
    this.columns = columns;
    this.tests = tests;
  }

  /** The caller keeps the batch, and owns the result. */
  Batch apply(Batch batch, BufferAllocator allocator) {
    Changes changes = batch.changes();
    if (changes == null || batch.before().isEmpty()) {
      return batch.view().filter(row -> passes(batch.columns(), row)).flatten(allocator);
    }
    batch.check();
    try (Builder out = Builder.unbounded(batch.table(), Part.STREAM, batch.schema(), allocator)) {
      for (int row = 0; row < batch.rows(); row++) {
        boolean is = passes(batch.columns(), row);
        boolean was = changes.hasBefore(row) ? passes(batch.before(), row) : is;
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

  private boolean passes(List<Column> cells, int row) {
    for (int i = 0; i < columns.length; i++) {
      Column column = cells.get(columns[i]);
      if (column.isUnchanged(row)) {
        throw new Fault.Stale(
            "the log left out column \"" + column.spec().name() + "\", which `where` tests");
      }
      if (!tests[i].passes(column, row)) {
        return false;
      }
    }
    return true;
  }
}
