package dev.tailrace.sink.iceberg.write;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.Signal;
import dev.tailrace.parquet.ParquetCursor;
import dev.tailrace.sink.iceberg.index.Probes;
import dev.tailrace.sink.iceberg.io.LiveFile;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Applies folded windows to a plain mirror. Each window's rows become data files, and the rows that
 * it replaces are noted for the commit to delete.
 */
public final class ChangeWriter extends WindowWriter {
  public ChangeWriter(Workspace workspace) {
    super(workspace);
  }

  @Override
  protected void write(Batch window) throws IOException {
    if (window.signal() instanceof Signal.Truncate) {
      workspace.forgetAll();
      workspace.abort(List.of());
      return;
    }
    Probes replaced = workspace.remove(window);
    int rows = requireNonNull(window.changes()).count(Operation::adds);
    if (window.columns().stream().anyMatch(Column::hasUnchanged)) {
      try (Arranger out = new Arranger(workspace)) {
        writeFilled(window, rows, replaced, out.rows());
        workspace.add(out.finish());
      }
    } else if (rows > 0) {
      add(window, rows);
    }
  }

  /**
   * Fills unchanged cells from the replaced rows, in file order. They can far outweigh the window,
   * so they are streamed.
   */
  private void writeFilled(Batch window, int rows, Probes replaced, RowWriter out)
      throws IOException {
    List<Column> columns = window.columns();
    List<Column> withGaps = columns.stream().filter(Column::hasUnchanged).toList();
    List<Integer> incomplete = new ArrayList<>();
    for (int i = 0; i < rows; i++) {
      int row = i;
      if (withGaps.stream().anyMatch(column -> column.isUnchanged(row))) {
        incomplete.add(row);
      } else {
        out.writeCells(columns, row);
        out.endRow();
      }
    }
    for (Map.Entry<LiveFile, List<Integer>> source : replaced.byFile(incomplete).entrySet()) {
      try (ParquetCursor old = files.open(source.getKey().file, files.columns().fields())) {
        for (int row : source.getValue()) {
          for (int i = 0; i < columns.size(); i++) {
            if (columns.get(i).isUnchanged(row)) {
              old.copy(i, replaced.positionOf(row), out);
            } else {
              out.writeCell(columns.get(i), row);
            }
          }
          out.endRow();
        }
      }
    }
  }
}
