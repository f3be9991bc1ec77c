package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.jdbc.UncheckedSQLException;
import org.apache.iceberg.types.Types;
import org.apache.parquet.ParquetRuntimeException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps each mirror or changelog in an Iceberg table, and the progress record in a property of an
 * empty one.
 */
final class IcebergSink implements TableStore {
  private static final Logger LOG = LoggerFactory.getLogger(IcebergSink.class);

  @FunctionalInterface
  interface Work<T> {
    T run() throws IOException;
  }

  private final Warehouse warehouse;
  private final Connector.Context context;
  private final TableId progressTable;
  private final Mode mode;
  private final Map<TableId, LogColumns> logColumns = new ConcurrentHashMap<>();
  // By table, a snapshot that others have written to, and that a repair makes good.
  private final Map<TableId, Long> trusted = new ConcurrentHashMap<>();
  private final Map<TableId, SinkTable> tables = new HashMap<>();

  IcebergSink(Path root, Mode mode, Connector.Context context) {
    this.warehouse = new Warehouse(root);
    this.context = context;
    this.mode = mode;
    this.progressTable = new TableId("_tailrace", context.pipeline());
  }

  /** Gives the errors of the disk and the catalog the kind that the runtime retries. */
  static <T> T guard(Work<T> work) {
    try {
      return work.run();
    } catch (IOException
        | UncheckedIOException
        | UncheckedSQLException
        | NotFoundException
        | NoSuchTableException
        | CommitFailedException
        | AlreadyExistsException
        | ParquetRuntimeException e) {
      Throwable root = ExceptionUtils.getRootCause(e);
      throw new Fault.Transient(
          root.getMessage() + " (" + root.getClass().getSimpleName() + ")", e);
    }
  }

  static void deleteQuietly(FileIO io, String location) {
    try {
      io.deleteFile(location);
    } catch (UncheckedIOException e) {
      LOG.warn("Could not delete the unused file {}: {}", location, e.getMessage());
    }
  }

  @Override
  public Optional<String> open() {
    tables.clear();
    logColumns.clear();
    // The catalog's file may have been deleted or replaced under the open connection.
    warehouse.close();
    return !warehouse.exists()
        ? Optional.empty()
        : guard(
            () ->
                Optional.ofNullable(
                        warehouse.load(progressTable, warehouse.operations(progressTable)))
                    .map(table -> table.properties().get(Marks.PROGRESS)));
  }

  @Override
  public Optional<Stored> stored(TableId table) {
    return !warehouse.exists() ? Optional.empty() : guard(() -> table(table).stored());
  }

  private SinkTable table(TableId id) {
    return tables.computeIfAbsent(id, this::newTable);
  }

  private SinkTable newTable(TableId id) {
    return new SinkTable(
        id,
        warehouse,
        mode == Mode.CHANGELOG ? logColumns.computeIfAbsent(id, key -> new LogColumns()) : null,
        trusted,
        context);
  }

  @Override
  public TableWriter writer(TableId table, TableSchema schema) {
    return guard(() -> table(table).writer(schema));
  }

  @Override
  public TableWriter writer(TableId table, TableCommit.Evolve first) {
    return guard(() -> table(table).writer(first));
  }

  @Override
  public List<Fragment> rewrite(TableId table, Evolution evolution) {
    return guard(() -> newTable(table).rewrite(evolution));
  }

  @Override
  public Scan scan(TableId table, Region region) {
    return guard(
        () -> new IcebergScan(newTable(table), region, snapshot -> trusted.put(table, snapshot)));
  }

  /** Nothing sweeps a table's folder. */
  @Override
  public void keep(List<Fragment> copy) {}

  @Override
  public void resume(TableId table, List<Fragment> copy) {
    if (!LiveFile.staged(copy).stream()
        .map(staged -> staged.file.location())
        .allMatch(
            file ->
                file.startsWith(warehouse.location(table) + "/")
                    && warehouse.io().newInputFile(file).exists())) {
      throw new Fault.Stale("the sink has lost a file of its last copy");
    }
  }

  @Override
  public Staged without(
      TableId table, TableSchema schema, List<Fragment> copy, Iterator<Batch> removals) {
    return guard(() -> newTable(table).without(schema, copy, removals));
  }

  @Override
  public TableWriter copyWriter(TableId table, TableSchema schema, String copy) {
    // A copy's threads share no table operations with the sink's.
    return guard(() -> newTable(table).copyWriter(schema));
  }

  @Override
  public Optional<String> olderRows(TableId table, String until) {
    return guard(() -> table(table).olderRows(until));
  }

  @Override
  public List<Outcome> commit(List<TableCommit> commits) {
    return commits.stream()
        .map(commit -> guard(() -> table(commit.table())).commit(commit))
        .toList();
  }

  @Override
  public void discard(List<Fragment> fragments) {
    fragments.stream()
        .map(fragment -> ((FileChange) fragment).written())
        .filter(Objects::nonNull)
        .forEach(file -> deleteQuietly(warehouse.io(), file.location()));
  }

  @Override
  public void store(String progress) {
    guard(
        () -> {
          TableOperations operations = warehouse.operations(progressTable);
          TableMetadata base = warehouse.load(progressTable, operations);
          if (base == null) {
            warehouse.forgetIfLost(progressTable);
          }
          if (base != null && !Marks.madeBy(base, context.pipeline())) {
            throw new Fault.Fatal(
                "The sink has a table "
                    + progressTable
                    + " that this pipeline did not create. Rename the pipeline, or that table.");
          }
          TableMetadata start =
              base != null
                  ? base
                  : Marks.newTable(
                      new Schema(Types.NestedField.optional(1, "unused", Types.StringType.get())),
                      warehouse.location(progressTable),
                      context.pipeline());
          operations.commit(
              base,
              TableMetadata.buildFrom(start)
                  .setProperties(Map.of(Marks.PROGRESS, progress))
                  .build());
          return progress;
        });
  }

  @Override
  public void close() {
    warehouse.close();
  }
}
