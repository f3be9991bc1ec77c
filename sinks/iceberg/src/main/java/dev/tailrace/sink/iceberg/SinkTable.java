package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.store.LocalFiles;
import dev.tailrace.pipeline.store.Refusal;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.StreamSupport;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.util.SnapshotUtil;
import org.apache.parquet.ParquetRuntimeException;
import org.jspecify.annotations.Nullable;

/** The Iceberg table of one mirror or changelog. The sink's own thread uses it. */
final class SinkTable {
  private static final int COMMIT_TRIES = 3;

  private final TableId id;
  private final Warehouse warehouse;
  private final Connector.Context context;
  private TableOperations operations;
  private final RowFinder finder;
  private final Map<TableId, Long> trusted;
  // Null for a mirror.
  private final @Nullable LogColumns log;

  SinkTable(
      TableId id,
      Warehouse warehouse,
      @Nullable LogColumns log,
      Map<TableId, Long> trusted,
      Connector.Context context) {
    this.trusted = trusted;
    this.log = log;
    this.id = id;
    this.warehouse = warehouse;
    this.context = context;
    this.operations = warehouse.operations(id);
    this.finder =
        new RowFinder(context.stateDir().resolve("keys").resolve(LocalFiles.digest(id.toString())));
  }

  RowFinder finder() {
    return finder;
  }

  Optional<Sink.Stored> stored() {
    return Optional.ofNullable(refresh())
        .filter(table -> Marks.madeBy(table, context.pipeline()))
        .map(table -> new Sink.Stored(Marks.stamp(table), Marks.altered(table)));
  }

  private @Nullable TableMetadata refresh() {
    TableMetadata table = warehouse.load(id, operations);
    if (table == null) {
      // The old operations remember the lost table, and would refuse to make a new one.
      operations = warehouse.operations(id);
    }
    return table;
  }

  /** Says what a missing or damaged file means, for a writer that started from {@code base}. */
  Fault unreadable(TableMetadata base, RuntimeException error) {
    TableMetadata now = refresh();
    return (now != null && !Objects.equals(now.currentSnapshot(), base.currentSnapshot()))
        ? compacted()
        : new Fault.Stale(
            "a file of the sink's table is missing or damaged: " + error.getMessage());
  }

  static Fault compacted() {
    return new Fault.Conflict("another program compacted the sink's table meanwhile");
  }

  /** Throws if it was dropped. */
  TableMetadata present() {
    return present(load());
  }

  private TableMetadata present(@Nullable TableMetadata table) {
    if (table == null) {
      throw new Fault.Transient(id + " was dropped from the sink");
    }
    return table;
  }

  private @Nullable TableMetadata load() {
    TableMetadata table = refresh();
    if (table != null && !Marks.madeBy(table, context.pipeline())) {
      throw Refusal.foreign(id);
    }
    return table;
  }

  private TableMetadata unaltered(@Nullable TableMetadata found) {
    TableMetadata table = present(found);
    String altered = Marks.altered(table);
    if (altered != null
        && (table.currentSnapshot() == null
            || !Objects.equals(trusted.get(id), table.currentSnapshot().snapshotId()))) {
      // Reading a changelog's table again finds the gap.
      throw log == null ? new Fault.Stale(altered) : new Fault.Transient(altered);
    }
    return table;
  }

  TableWriter writer(TableSchema rows) {
    TableMetadata base = unaltered(load());
    return log == null
        ? new ChangeWriter(this, base, files(rows, base.schema()), null)
        : new AppendWriter(files(rows, log.forRows(rows, base)), true);
  }

  TableWriter writer(TableCommit.Evolve first) {
    TableMetadata base = unaltered(load());
    TableFiles files =
        files(
            first.evolution().to(), new EvolvedTable(first.evolution(), base, log != null).rows());
    return log == null
        ? new ChangeWriter(
            this,
            base,
            files,
            first.fragments().isEmpty() ? null : LiveFile.staged(first.fragments()))
        : new AppendWriter(files, true);
  }

  List<Fragment> rewrite(Evolution evolution) throws IOException {
    TableMetadata base = unaltered(load());
    try {
      return new Rewrite(
              this,
              evolution,
              base,
              new EvolvedTable(evolution, base, log != null).metadata().schema())
          .run();
    } catch (NotFoundException | ParquetRuntimeException e) {
      throw unreadable(base, e);
    }
  }

  /** See {@link TableStore#without}. */
  TableStore.Staged without(TableSchema rows, List<Fragment> copy, Iterator<Batch> removals)
      throws IOException {
    TableFiles files = files(rows, Schemas.forCopy(rows, load()));
    List<LiveFile> staged = LiveFile.staged(copy);
    while (removals.hasNext()) {
      try (Batch window = removals.next()) {
        // A search finds one row for each key, and a row that moved is in several ranges.
        for (int missing = 0; missing < window.rows(); ) {
          Probes probes = new Probes(window);
          finder.search(files, staged, probes);
          missing = probes.missing();
        }
      }
    }
    List<Fragment> left = new ArrayList<>(copy);
    for (LiveFile file : staged) {
      if (file.touched()) {
        left.add(
            new FileChange.Deleted(
                file.file,
                file.isEmptied()
                    ? null
                    : PositionDeletes.write(
                        files, file.file, PartitionSpec.unpartitioned(), file.deleted()),
                List.of(),
                0));
      }
    }
    return new TableStore.Staged(
        left,
        staged.stream()
            .mapToLong(file -> file.file.recordCount() - file.deleted().getLongCardinality())
            .sum());
  }

  TableWriter copyWriter(TableSchema rows) {
    TableMetadata base = load();
    return new AppendWriter(
        files(rows, log == null ? Schemas.forCopy(rows, base) : log.forRows(rows, base)), false);
  }

  TableFiles files(TableSchema rows, Schema schema) {
    return new TableFiles(warehouse.io(), warehouse.location(id), id, rows, schema, context);
  }

  /** See {@link Sink#olderRows}. */
  Optional<String> olderRows(String until) throws IOException {
    TableMetadata table = requireNonNull(load());
    if (log == null) {
      // A copy starts a new line of snapshots.
      Set<Long> line =
          new HashSet<>(SnapshotUtil.currentAncestorIds(new Draft(operations, table).table()));
      return table.snapshots().stream().allMatch(snapshot -> line.contains(snapshot.snapshotId()))
          ? Optional.empty()
          : Optional.of(
              "in the snapshots of "
                  + table.location()
                  + " from before its last copy. Expire them to be rid of it.");
    }
    for (long snapshot :
        List.of(table.currentSnapshot().snapshotId(), table.snapshots().get(0).snapshotId())) {
      try (CloseableIterable<FileScanTask> files =
          new Draft(operations, table)
              .table()
              .newScan()
              .useSnapshot(snapshot)
              .filter(Expressions.lessThan("_position", until))
              .planFiles()) {
        if (files.iterator().hasNext()) {
          return Optional.of(
              "in the rows of "
                  + table.location()
                  + " with _position < '"
                  + until
                  + "'. Delete them, and expire the snapshots that have them, to be rid of it.");
        }
      }
    }
    return Optional.empty();
  }

  List<FileScanTask> scan(TableMetadata table) throws IOException {
    return scan(table, Expressions.alwaysTrue());
  }

  List<FileScanTask> scan(TableMetadata table, Expression filter) throws IOException {
    try (CloseableIterable<FileScanTask> tasks =
        new Draft(operations, table).table().newScan().filter(filter).planFiles()) {
      return StreamSupport.stream(tasks.spliterator(), false).toList();
    }
  }

  /** Makes all the steps one snapshot, so that every snapshot is a state of the source. */
  Outcome commit(TableCommit commit) {
    // A lost race for the catalog is tried again from the start, with every check.
    for (int attempt = 0; attempt < COMMIT_TRIES; attempt++) {
      Optional<Outcome> outcome = tryCommit(commit);
      if (outcome.isPresent()) {
        return outcome.get();
      }
    }
    return new Outcome.Failed(
        new Fault.Conflict("other programs keep committing to the sink's table"));
  }

  private Optional<Outcome> tryCommit(TableCommit commit) {
    TableMetadata base;
    TableMetadata next;
    try {
      base = IcebergSink.guard(() -> Optional.ofNullable(load())).orElse(null);
      next = IcebergSink.guard(() -> draft(base, commit));
    } catch (Fault e) {
      return Optional.of(new Outcome.Failed(e));
    }
    try {
      operations.commit(base, next);
      NextSnapshot.needless(commit)
          .forEach(file -> IcebergSink.deleteQuietly(warehouse.io(), file));
      return Optional.of(new Outcome.Done());
    } catch (CommitFailedException | AlreadyExistsException e) {
      return Optional.empty();
    } catch (RuntimeException e) {
      return Optional.of(new Outcome.Unknown(e));
    }
  }

  private TableMetadata draft(@Nullable TableMetadata base, TableCommit commit) throws IOException {
    commit.requireExpected(base == null ? null : Marks.stamp(base));
    boolean replaces = commit.steps().stream().anyMatch(TableCommit.Replace.class::isInstance);
    Optional<TableMetadata> evolved =
        commit.steps().stream()
            .filter(TableCommit.Evolve.class::isInstance)
            .findFirst()
            .map(
                step ->
                    new EvolvedTable(
                            ((TableCommit.Evolve) step).evolution(), unaltered(base), log != null)
                        .metadata());
    TableMetadata start;
    if (log != null) {
      evolved.ifPresent(table -> log.forget());
      start = widened(log, evolved.orElse(base), commit);
    } else {
      start =
          replaces
              ? emptied(commit.next().shape(), base)
              : evolved.orElseGet(() -> unaltered(base));
    }
    if (replaces) {
      finder.clear();
    }
    Draft draft = new Draft(operations, start);
    try {
      new NextSnapshot(this, draft, commit, log != null).add();
    } catch (NotFoundException e) {
      throw unreadable(start, e);
    }
    return Marks.stamped(draft.current(), commit.next());
  }

  private TableMetadata widened(
      LogColumns columns, @Nullable TableMetadata base, TableCommit commit) {
    if (base == null) {
      warehouse.forgetIfLost(id);
    }
    // Iceberg numbers a new table's columns itself, so it starts with just the first.
    TableMetadata table =
        base != null
            ? unaltered(base)
            : Marks.newTable(
                Schemas.forCopy(
                    new TableSchema(ChangeRows.ADDED.columns().subList(0, 1), List.of()), null),
                warehouse.location(id),
                context.pipeline());
    for (TableCommit.Step step : commit.steps()) {
      if (!(step instanceof TableCommit.Append append)) {
        continue;
      }
      Schema rows = columns.forRows(append.schema(), base);
      if (!step.fragments().stream()
          .allMatch(file -> ((FileChange.Added) file).schema().sameSchema(rows))) {
        throw new Fault.Transient(
            "another program changed the columns of the sink's table meanwhile");
      }
      table = LogColumns.widen(table, rows);
    }
    return table;
  }

  /**
   * As in Iceberg's own REPLACE TABLE, a copy starts a new line of snapshots, and so reads none of
   * the old files.
   */
  private TableMetadata emptied(Shape shape, @Nullable TableMetadata base) {
    if (base == null) {
      warehouse.forgetIfLost(id);
    }
    Schema schema = Schemas.forCopy(shape.schema(), base);
    return base == null
        ? Marks.newTable(schema, warehouse.location(id), context.pipeline())
        : TableMetadata.buildFrom(base)
            .removeRef(SnapshotRef.MAIN_BRANCH)
            .setCurrentSchema(schema, Math.max(base.lastColumnId(), schema.highestFieldId()))
            .build();
  }
}
