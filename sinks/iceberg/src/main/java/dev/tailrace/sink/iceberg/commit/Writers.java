package dev.tailrace.sink.iceberg.commit;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.sink.iceberg.catalog.Faults;
import dev.tailrace.sink.iceberg.catalog.IcebergScan;
import dev.tailrace.sink.iceberg.catalog.LakeTable;
import dev.tailrace.sink.iceberg.catalog.Marks;
import dev.tailrace.sink.iceberg.history.HistoryWriter;
import dev.tailrace.sink.iceberg.history.Reconciliation;
import dev.tailrace.sink.iceberg.io.FileChange;
import dev.tailrace.sink.iceberg.io.LiveFile;
import dev.tailrace.sink.iceberg.io.TableFiles;
import dev.tailrace.sink.iceberg.io.TableFolder;
import dev.tailrace.sink.iceberg.schema.Columns;
import dev.tailrace.sink.iceberg.schema.Schemas;
import dev.tailrace.sink.iceberg.write.AppendWriter;
import dev.tailrace.sink.iceberg.write.Arranger;
import dev.tailrace.sink.iceberg.write.ChangeWriter;
import dev.tailrace.sink.iceberg.write.WindowWriter;
import dev.tailrace.sink.iceberg.write.Workspace;
import java.io.IOException;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** All that is written for one table before its commit. */
public record Writers(LakeTable table) {
  private static final long INDEXED_AHEAD = 10_000_000;

  private Columns columns(TableSchema rows, TableMetadata base) {
    return table.isChangelog()
        ? Columns.plain(rows, table.logColumns.forRows(rows, base))
        : Columns.of(rows, table.history, base);
  }

  /** The table, or what it will start from. */
  private TableMetadata existingOrStaged(TableSchema rows) throws IOException {
    table.lake.sweepScratch();
    TableMetadata base = table.load();
    return base != null ? base : table.staged(NextMetadata.firstSchema(table, rows));
  }

  public TableWriter forChanges(TableSchema rows, TableCommit.@Nullable Evolve first) {
    table.lake.sweepScratch();
    synchronized (table) {
      TableMetadata base = table.unaltered(table.load());
      TableMetadata evolved = first == null ? base : table.evolved(first.evolution(), base);
      TableFiles files = table.files(evolved, columns(rows, evolved));
      if (table.isChangelog()) {
        return new WindowWriter.OfChangelog(table, files);
      }
      table.beginWriting();
      Workspace workspace =
          (first == null || first.fragments().isEmpty())
              ? new Workspace(table, files, base)
              : Workspace.after(table, files, first.fragments());
      return table.history == null
          ? new ChangeWriter(workspace)
          : new HistoryWriter(workspace, table.history);
    }
  }

  /**
   * Indexes the keys of the latest files, which changes mostly find their rows in. Returns how many
   * rows those have.
   */
  public long indexKeys() throws IOException {
    Workspace workspace;
    synchronized (table) {
      TableMetadata base = table.unaltered(table.load());
      workspace = new Workspace(table, table.files(base), base);
    }
    List<LiveFile> all = workspace.committed();
    long rows = 0;
    for (int i = all.size() - 1; i >= 0 && rows < INDEXED_AHEAD; i--) {
      DataFile file = all.get(i).file;
      if (!table.index.has(workspace.files, file)) {
        table.index.build(workspace.files, file, () -> false);
      }
      rows += file.recordCount();
    }
    return rows;
  }

  public TableWriter forCopy(TableSchema rows) throws IOException {
    synchronized (table) {
      TableMetadata base = existingOrStaged(rows);
      return new AppendWriter(table.lake, table.files(base, columns(rows, base).sent()));
    }
  }

  public LakeTable.Site site(TableSchema rows) throws IOException {
    synchronized (table) {
      TableMetadata base = existingOrStaged(rows);
      return new LakeTable.Site(base.location(), table.folder(base).mark(), table.isApart());
    }
  }

  /** As those that a copy's writers had. */
  private TableFiles filesOf(FileChange.Added added) throws IOException {
    synchronized (table) {
      TableMetadata base = table.load();
      base =
          base != null
              ? base
              : table.staged(
                  table.isChangelog()
                      ? NextMetadata.firstSchema(table, ChangeRows.ADDED)
                      : added.schema());
      return table.files(base, Columns.of(added.schema())).with(added.arrangement());
    }
  }

  /** See {@link TableStore#resume}. */
  public void requireAll(List<FileChange.Added> copy) throws IOException {
    TableFolder folder = filesOf(copy.get(0)).folder();
    if (!copy.stream()
        .map(added -> added.file().location())
        .allMatch(file -> folder.holds(file) && folder.io().newInputFile(file).exists())) {
      throw new Fault.Stale("the sink has lost a file of its last copy");
    }
  }

  /** See {@link TableStore#without}. */
  public TableStore.Staged without(TableSchema rows, List<Fragment> copy, Iterator<Batch> removals)
      throws IOException {
    Workspace workspace;
    synchronized (table) {
      TableMetadata base = existingOrStaged(rows);
      workspace = new Workspace(table, table.files(base, columns(rows, base)), null);
    }
    workspace.absorb(copy);
    while (removals.hasNext()) {
      try (Batch window = removals.next()) {
        // A search finds one row for each key, and a row that moved is in several ranges.
        for (int missing = 0; missing < window.rows(); ) {
          missing = workspace.remove(window).missing();
        }
      }
    }
    return new TableStore.Staged(
        workspace.fragments(),
        workspace.staged().stream().mapToLong(file -> file.undeleted().getLongCardinality()).sum());
  }

  /**
   * Puts the rows of loose files where they belong. The result takes the place of the fragments,
   * which stay good until it is committed or discarded.
   */
  public List<Fragment> arranged(List<Fragment> rows) throws IOException {
    List<FileChange.Added> loose =
        FileChange.only(FileChange.Added.class, rows).filter(FileChange.Added::loose).toList();
    if (loose.isEmpty()) {
      return rows;
    }
    Schema schema = loose.get(0).schema();
    if (!loose.stream().allMatch(added -> added.schema().sameSchema(schema))) {
      throw Faults.otherColumns();
    }
    Workspace workspace = new Workspace(table, filesOf(loose.get(loose.size() - 1)), null);
    workspace.absorb(rows);
    List<LiveFile> chosen =
        workspace.staged().stream().filter(file -> requireNonNull(file.staged).loose()).toList();
    try (Arranger out = new Arranger(workspace)) {
      for (LiveFile file : chosen) {
        workspace.files.copy(file.file, file.undeleted(), column -> true, out.rows());
      }
      workspace.add(out.finish());
    }
    chosen.forEach(workspace::spend);
    return workspace.fragments();
  }

  /** See {@link LakeSink#reconcile}. */
  public TableStore.Staged reconcile(List<Fragment> changes, LakeSink.Reading reading)
      throws IOException {
    TableMetadata base;
    Workspace workspace;
    synchronized (table) {
      base = existingOrStaged(reading.schema());
      workspace = new Workspace(table, table.files(base, columns(reading.schema(), base)), base);
      workspace.absorb(changes);
      table.beginWriting();
    }
    TableFiles files = workspace.files;
    List<Fragment> given = Stream.concat(changes.stream(), reading.rows().stream()).toList();
    try {
      Set<LiveFile> known = Set.copyOf(workspace.staged());
      Map<LiveFile, RoaringBitmap> old = inScope(reading.scope(), workspace, base);
      workspace.absorb(reading.rows());
      NextMetadata.requireFit(files.columns().schema(), given, false);

      new Reconciliation(
              workspace, requireNonNull(table.history), reading.cause(), reading.timeMicros())
          .run(
              old,
              workspace.staged().stream().filter(file -> !known.contains(file)).toList(),
              earlier(base, files.columns()));
      long rows = 0;
      for (LiveFile file : workspace.all()) {
        rows += files.current(file).getLongCardinality();
      }
      List<Fragment> fragments = workspace.fragments();
      Optional.ofNullable(base.currentSnapshot())
          .ifPresent(
              snapshot -> fragments.add(new FileChange.Basis(table.id, snapshot.snapshotId())));
      return new TableStore.Staged(fragments, rows);
    } catch (IOException | RuntimeException e) {
      workspace.abort(given);
      table.endWriting();
      RuntimeException fault = workspace.fault(e);
      throw (fault instanceof Fault.Stale
              && !(e instanceof Fault.Stale && String.valueOf(e.getMessage()).contains("columns")))
          ? new Fault.Unfit(
              "its history cannot be read, and a new copy would lose it: "
                  + fault.getMessage()
                  + ". Fix that, or rename the table in the catalog; then run `tailrace resume`.")
          : fault;
    }
  }

  private Map<LiveFile, RoaringBitmap> inScope(
      LakeSink.Scope scope, Workspace workspace, TableMetadata base) throws IOException {
    TableFiles files = workspace.files;
    if (scope instanceof LakeSink.Within within) {
      Set<String> maybe =
          files.plan(base, IcebergScan.filter(within.region(), files.columns())).stream()
              .map(task -> task.file().location())
              .collect(toSet());
      return files.within(
          workspace.all().stream()
              .filter(file -> file.staged != null || maybe.contains(file.file.location()))
              .toList(),
          within.region());
    }
    // A workspace of its own finds them, since only some are to go.
    Workspace finder = new Workspace(table, files, base);
    ((LakeSink.Keys) scope)
        .windows()
        .accept(window -> table.lake.faults.guard(() -> finder.remove(window)));
    Map<LiveFile, RoaringBitmap> rows = new LinkedHashMap<>();
    for (LiveFile found : finder.touched()) {
      rows.put(workspace.find(found.file.location()).orElseThrow(), found.removed());
    }
    return rows;
  }

  /** The source's columns as the table has them now, as far as it still does. */
  private static Columns earlier(TableMetadata base, Columns later) {
    if (!base.properties().containsKey(Marks.STAMP)) {
      return later;
    }
    TableSchema stored = Marks.stamp(base).shape().schema();
    List<ColumnSpec> columns =
        stored.columns().stream()
            .filter(column -> Schemas.field(base.schema(), column.name()) != null)
            .toList();
    return Columns.plain(
        new TableSchema(columns, columns.size() == stored.size() ? stored.key() : List.of()),
        new Schema(
            columns.stream()
                .map(column -> requireNonNull(Schemas.field(base.schema(), column.name())))
                .toList()));
  }
}
