package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Signal;
import dev.tailrace.parquet.ParquetCursor;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.util.ContentFileUtil;
import org.apache.parquet.ParquetRuntimeException;
import org.jspecify.annotations.Nullable;

/**
 * Applies windows of changes to a mirror. Each window's rows become a data file, and the rows that
 * it replaces become position deletes, which are written once, at the end.
 */
final class ChangeWriter implements TableWriter {
  private final SinkTable table;
  private final TableMetadata base;
  private final TableFiles files;
  private final List<String> written = new ArrayList<>();
  private final List<LiveFile> added = new ArrayList<>();
  // Listed only once a row must be found among them.
  private @Nullable List<LiveFile> committed;

  /**
   * If an evolution has rewritten the table, its files are given, and stand for the committed ones.
   */
  ChangeWriter(
      SinkTable table, TableMetadata base, TableFiles files, @Nullable List<LiveFile> rewritten) {
    this.committed = rewritten;
    this.table = table;
    this.base = base;
    this.files = files;
  }

  @Override
  public Receipt apply(Batch batch) {
    return IcebergSink.guard(
        () -> {
          if (batch.signal() instanceof Signal.Truncate) {
            abort();
            committed = List.of();
          } else {
            try {
              addRows(batch, removeRows(batch));
            } catch (NotFoundException | ParquetRuntimeException e) {
              throw table.unreadable(base, e);
            }
          }
          return Receipt.of(batch, files.location());
        });
  }

  private Probes removeRows(Batch window) throws IOException {
    Probes probes = new Probes(window);
    table.finder().search(files, added, probes);
    if (probes.missing() > 0) {
      committed =
          committed != null ? committed : table.finder().open(table.scan(base), files, added);
      table.finder().search(files, committed, probes);
    }
    if (probes.lacking() > 0) {
      throw new Fault.Stale(
          "the log changes " + probes.lacking() + " rows that the mirror does not have");
    }
    return probes;
  }

  private void addRows(Batch window, Probes replaced) throws IOException {
    int rows = requireNonNull(window.changes()).count(Operation::adds);
    if (rows == 0) {
      return;
    }
    try (NewFile file = files.create("", files.fields())) {
      if (window.columns().stream().anyMatch(Column::hasUnchanged)) {
        writeFilled(window, rows, replaced, file);
      } else {
        file.write(window, rows);
      }
      added.add(LiveFile.staged(file.finishData()));
      written.add(file.location());
    }
  }

  /**
   * Fills unchanged cells from the replaced rows, in file order. They can far outweigh the window,
   * so they are streamed.
   */
  private void writeFilled(Batch window, int rows, Probes replaced, NewFile into)
      throws IOException {
    List<Column> columns = window.columns();
    List<Column> withGaps = columns.stream().filter(Column::hasUnchanged).toList();
    Map<LiveFile, List<Integer>> incomplete = new LinkedHashMap<>();
    try (Builder out = files.builder(window.schema(), into.receiver())) {
      for (int i = 0; i < rows; i++) {
        int row = i;
        if (withGaps.stream().anyMatch(column -> column.isUnchanged(row))) {
          incomplete.computeIfAbsent(replaced.fileOf(row), file -> new ArrayList<>()).add(row);
        } else {
          out.writeCells(columns, row);
          out.endRow();
        }
      }
      for (Map.Entry<LiveFile, List<Integer>> source : incomplete.entrySet()) {
        source.getValue().sort(Comparator.comparingInt(replaced::positionOf));
        try (ParquetCursor old = files.read(source.getKey().file, files.fields())) {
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
      out.flush();
    }
  }

  @Override
  public List<Fragment> finish() {
    return IcebergSink.guard(
        () -> {
          List<Fragment> changes = new ArrayList<>();
          for (LiveFile file : added) {
            if (file.isEmptied()) {
              files.io().deleteFile(file.file.location());
            } else {
              changes.add(new FileChange.Added(file.file, files.schema()));
              if (file.touched()) {
                changes.add(deletions(file));
              }
            }
          }
          for (LiveFile file : Objects.requireNonNullElse(committed, List.<LiveFile>of())) {
            if (file.touched()) {
              changes.add(deletions(file));
            }
          }
          return changes;
        });
  }

  private FileChange deletions(LiveFile file) throws IOException {
    DeleteFile deletes = null;
    if (!file.isEmptied()) {

      deletes =
          PositionDeletes.write(files, file.file, base.spec(file.file.specId()), file.deleted());
      written.add(deletes.location());
      table.finder().remember(deletes, file.deleted());
    }
    return new FileChange.Deleted(
        file.file,
        deletes,
        file.deleteFiles.stream().filter(ContentFileUtil::isFileScoped).toList(),
        base.currentSnapshot().snapshotId());
  }

  @Override
  public void abort() {
    written.forEach(location -> IcebergSink.deleteQuietly(files.io(), location));
    written.clear();
    added.clear();
  }
}
