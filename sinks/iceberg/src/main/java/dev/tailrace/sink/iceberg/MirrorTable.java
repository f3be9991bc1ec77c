package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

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
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.io.CloseableIterable;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** One mirror's Iceberg table. The sink's own thread uses it. */
final class MirrorTable {
  private final TableId id;
  private final Warehouse warehouse;
  private final Connector.Context context;
  private final TableOperations operations;
  private final KeyIndex index;
  // By the location of a delete file that is for one data file. It spares reading them at each
  // commit.
  private final Map<String, RoaringBitmap> knownDeletes = new HashMap<>();

  MirrorTable(TableId id, Warehouse warehouse, Connector.Context context) {
    this.id = id;
    this.warehouse = warehouse;
    this.context = context;
    this.operations = warehouse.operations(id);
    this.index =
        new KeyIndex(context.stateDir().resolve("keys").resolve(Warehouse.digest(id.toString())));
  }

  KeyIndex index() {
    return index;
  }

  Optional<Sink.Stored> stored() {
    return Optional.ofNullable(operations.refresh())
        .filter(table -> Marks.madeBy(table, context.pipeline()))
        .map(this::inPlace)
        .map(table -> new Sink.Stored(Marks.stamp(table), Marks.altered(table)));
  }

  /** Iceberg's paths are absolute, so a copied warehouse would go on writing into the original. */
  private TableMetadata inPlace(TableMetadata table) {
    if (!table.location().equals(warehouse.location(id))) {
      throw new Fault.Fatal(
          "The warehouse was moved or copied: its catalog has %s at %s. Use the first place, or start with an empty folder."
              .formatted(id, table.location()));
    }
    return table;
  }

  private @Nullable TableMetadata load() {
    TableMetadata table = operations.refresh();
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

  private List<FileScanTask> scan(TableMetadata table) throws IOException {
    try (CloseableIterable<FileScanTask> tasks =
        new Draft(operations, table).table().newScan().planFiles()) {
      return StreamSupport.stream(tasks.spliterator(), false).toList();
    }
  }

  /**
   * The committed data files, newest first. Also drops what is cached for files that are neither
   * these nor {@code staged}.
   */
  List<LiveFile> liveFiles(TableMetadata table, TableFiles files, List<LiveFile> staged)
      throws IOException {
    List<FileScanTask> tasks = scan(table);
    knownDeletes
        .keySet()
        .retainAll(
            tasks.stream()
                .flatMap(task -> task.deletes().stream())
                .map(DeleteFile::location)
                .collect(toSet()));
    index.keepOnly(
        Stream.concat(
                tasks.stream().map(FileScanTask::file), staged.stream().map(file -> file.file))
            .toList());
    return tasks.stream()
        .sorted(Comparator.comparing(task -> -task.file().dataSequenceNumber()))
        .map(
            task ->
                new LiveFile(
                    task.file(),
                    task.deletes(),
                    () -> IcebergSink.guard(() -> deletes(files, task))))
        .toList();
  }

  private RoaringBitmap deletes(TableFiles files, FileScanTask task) throws IOException {
    RoaringBitmap all = new RoaringBitmap();
    for (DeleteFile file : task.deletes()) {
      RoaringBitmap known = knownDeletes.get(file.location());
      all.or(known != null ? known : PositionDeletes.read(files, file, task.file()));
    }
    return all;
  }

  void remember(DeleteFile file, RoaringBitmap positions) {
    knownDeletes.put(file.location(), positions);
  }

  /** Makes all the steps one snapshot, so that every snapshot is a state of the source. */
  Outcome commit(TableCommit commit) {
    TableMetadata base;
    TableMetadata next;
    try {
      base = IcebergSink.guard(() -> Optional.ofNullable(load())).orElse(null);
      next = IcebergSink.guard(() -> draft(base, commit));
    } catch (Fault e) {
      return new Outcome.Failed(e);
    }
    try {
      operations.commit(base, next);
      return new Outcome.Done();
    } catch (CommitFailedException | AlreadyExistsException e) {
      return new Outcome.Failed(
          new Fault.Transient("another program committed to " + id + " at the same moment", e));
    } catch (RuntimeException e) {
      return new Outcome.Unknown(e);
    }
  }

  private TableMetadata draft(@Nullable TableMetadata base, TableCommit commit) throws IOException {
    if (!Objects.equals(commit.expected(), base == null ? null : Marks.stamp(base))) {
      throw new Fault.Transient(id + " is not at the position that this pipeline left it at");
    }
    boolean replaces = commit.steps().stream().anyMatch(TableCommit.Replace.class::isInstance);
    TableMetadata start = replaces ? withSchemaFor(commit.next().shape(), base) : unaltered(base);
    Draft draft = new Draft(operations, start);
    RowDelta delta = draft.table().newRowDelta().set(Marks.POSITION, commit.next().position());
    if (replaces) {
      delta.set(Marks.COPY, "true");
    }
    if (base != null && (replaces || commit.steps().contains(new TableCommit.Truncate()))) {
      for (FileScanTask task : scan(base)) {
        delta.removeRows(task.file());
        task.deletes().forEach(delta::removeDeletes);
      }
      index.keepOnly(List.of());
    }
    for (Fragment fragment : commit.fragments()) {
      apply((FileChange) fragment, start, delta);
    }
    delta.commit();
    return Marks.stamped(draft.current(), commit.next());
  }

  private TableMetadata withSchemaFor(Shape shape, @Nullable TableMetadata base) {
    Schema schema = Schemas.forCopy(shape.schema(), base);
    return base == null
        ? Marks.newTable(schema, warehouse.location(id), context.pipeline())
        : TableMetadata.buildFrom(base)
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
        throw new Fault.Transient(
            "another program compacted " + id + " while its changes were being written");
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
