package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.StreamSupport;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.CloseableIterable;
import org.jspecify.annotations.Nullable;

/** One mirror's Iceberg table. The sink's own thread uses it. */
final class MirrorTable {
  private static final int COMMIT_TRIES = 3;

  private final TableId id;
  private final Warehouse warehouse;
  private final Connector.Context context;
  private TableOperations operations;
  private final RowFinder finder;

  MirrorTable(TableId id, Warehouse warehouse, Connector.Context context) {
    this.id = id;
    this.warehouse = warehouse;
    this.context = context;
    this.operations = warehouse.operations(id);
    this.finder =
        new RowFinder(context.stateDir().resolve("keys").resolve(Warehouse.digest(id.toString())));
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

  private static Fault compacted() {
    return new Fault.Conflict("another program compacted the sink's table meanwhile");
  }

  private @Nullable TableMetadata load() {
    TableMetadata table = refresh();
    if (table != null && !Marks.madeBy(table, context.pipeline())) {
      throw new Fault.Unfit(
          "the sink has a table of this name that this pipeline did not create. Drop or rename that table, and run `tailrace resume`.");
    }
    return table;
  }

  private TableMetadata unaltered(@Nullable TableMetadata table) {
    if (table == null) {
      throw new Fault.Transient(id + " was dropped from the sink");
    }
    String altered = Marks.altered(table);
    if (altered != null) {
      throw new Fault.Stale(altered);
    }
    return table;
  }

  TableWriter writer(Shape shape, Part part) {
    TableMetadata base = load();
    return part.isStream()
        ? new ChangeWriter(this, unaltered(base), files(shape, requireNonNull(base).schema()))
        : new CopyWriter(files(shape, Schemas.forCopy(shape.schema(), base)));
  }

  private TableFiles files(Shape shape, Schema schema) {
    return new TableFiles(warehouse.io(), warehouse.location(id), shape, schema, context);
  }

  List<FileScanTask> scan(TableMetadata table) throws IOException {
    try (CloseableIterable<FileScanTask> tasks =
        new Draft(operations, table).table().newScan().planFiles()) {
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
      return Optional.of(new Outcome.Done());
    } catch (CommitFailedException | AlreadyExistsException e) {
      return Optional.empty();
    } catch (RuntimeException e) {
      return Optional.of(new Outcome.Unknown(e));
    }
  }

  private TableMetadata draft(@Nullable TableMetadata base, TableCommit commit) throws IOException {
    if (!Objects.equals(commit.expected(), base == null ? null : Marks.stamp(base))) {
      throw new Fault.Transient(id + " is not at the position that this pipeline left it at");
    }
    boolean replaces = commit.steps().stream().anyMatch(TableCommit.Replace.class::isInstance);
    TableMetadata start = replaces ? emptied(commit.next().shape(), base) : unaltered(base);
    Draft draft = new Draft(operations, start);
    RowDelta delta = draft.table().newRowDelta().set(Marks.POSITION, commit.next().position());
    if (replaces) {
      delta.set(Marks.COPY, "true");
      finder.clear();
    }
    for (Fragment fragment : commit.fragments()) {
      apply((FileChange) fragment, start, delta);
    }
    try {
      for (FileScanTask task :
          commit.steps().contains(new TableCommit.Truncate())
              ? scan(start)
              : List.<FileScanTask>of()) {
        delta.removeRows(task.file());
        task.deletes().forEach(delta::removeDeletes);
      }
      delta.commit();
    } catch (NotFoundException e) {
      throw unreadable(start, e);
    }

    return Marks.stamped(draft.current(), commit.next());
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

  private void apply(FileChange change, TableMetadata table, RowDelta delta) {
    if (change instanceof FileChange.Added added) {
      if (!added.schema().sameSchema(table.schema())) {
        throw new Fault.Stale("another program changed the columns of the sink's table");
      }
      delta.addRows(added.file());
    } else if (change instanceof FileChange.Deleted deleted) {
      if (deleted.snapshotId() != table.currentSnapshot().snapshotId()) {
        throw compacted();
      }
      deleted.replaced().forEach(delta::removeDeletes);
      if (deleted.written() == null) {
        delta.removeRows(deleted.file());
      } else {
        delta.addDeletes(deleted.written());
      }
    }
  }
}
