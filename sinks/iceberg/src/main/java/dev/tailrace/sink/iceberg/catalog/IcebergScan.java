package dev.tailrace.sink.iceberg.catalog;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.transform.Pruning;
import dev.tailrace.sink.iceberg.io.LiveFile;
import dev.tailrace.sink.iceberg.io.TableFiles;
import dev.tailrace.sink.iceberg.schema.Columns;
import dev.tailrace.sink.iceberg.schema.FieldNames;
import dev.tailrace.sink.iceberg.schema.TextTimes;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** One snapshot of a table. Each data file is a part. */
public final class IcebergScan implements TableStore.Scan {
  private final LakeTable table;
  private final TableMetadata metadata;
  private final TableFiles files;
  private final TableFiles shown;
  private final List<FileScanTask> tasks;
  private final Expression rowGroups;
  // Set if it asks for some values of one text column, and no more.
  private Region.@Nullable Test texts;

  private IcebergScan(
      LakeTable table,
      TableMetadata metadata,
      TableFiles files,
      Columns shown,
      List<FileScanTask> tasks,
      Expression rowGroups) {
    this.rowGroups = rowGroups;
    this.table = table;
    this.metadata = metadata;
    this.files = files;
    this.shown = files.with(shown);
    this.tasks = tasks;
  }

  /** A mirror's current rows, in the source's columns. */
  public static IcebergScan of(LakeTable table, Region region) throws IOException {
    TableMetadata metadata;
    TableFiles files;
    synchronized (table) {
      metadata = table.present(table.load());
      files = table.files(metadata);
    }
    Columns columns = files.columns();
    IcebergScan scan =
        new IcebergScan(
            table,
            metadata,
            files,
            columns.only(IntStream.range(0, columns.source()).toArray()),
            files.plan(metadata, filter(region, columns)).stream()
                .filter(task -> !columns.isEnded(task.file()))
                .toList(),
            filter(region, columns));
    if (region instanceof Region.Test test
        && Pruning.texts(columns.rows().column(test.column()), test).isPresent()) {
      scan.texts = test;
    }
    return scan;
  }

  /** All that a snapshot has. See {@link LakeSink.View#scan}. */
  static IcebergScan forQuery(
      LakeTable table,
      TableMetadata metadata,
      TableFiles now,
      Snapshot snapshot,
      Function<TableSchema, Region> wanted)
      throws IOException {
    boolean current = snapshot.equals(metadata.currentSnapshot());
    TableFiles files =
        (current || snapshot.schemaId() == metadata.currentSchemaId())
            ? now
            : now.with(
                now.columns().at(requireNonNull(metadata.schemasById().get(snapshot.schemaId()))));
    Columns shown = files.columns().asFields();
    Expression filter =
        filter(wanted.apply(shown.rows()), files.columns(), test -> exactly(shown.rows(), test));
    return new IcebergScan(
        table,
        metadata,
        files,
        shown,
        files.scan(
            metadata,
            scan -> (current ? scan : scan.useSnapshot(snapshot.snapshotId())).filter(filter)),
        filter);
  }

  /** A test's values, for one who compares them as Iceberg does. */
  private static Optional<? extends List<?>> exactly(TableSchema schema, Region.Test test) {
    ColumnSpec column = schema.column(test.column());
    return switch (TextTimes.stored(column).type().kind()) {
      case STRING -> Optional.of(test.values()).filter(any -> column.type().kind() == Kind.STRING);
      case DECIMAL -> Optional.of(test.values().stream().map(BigDecimal::new).toList());
      default -> Pruning.numbers(column.withoutLogical(), test);
    };
  }

  /** Passes every file that may have a row in the region. */
  public static Expression filter(Region region, Columns columns) {
    return filter(
        region,
        columns,
        test ->
            Pruning.numbers(columns.rows().column(test.column()), test)
                .<List<?>>map(values -> values)
                .or(() -> Pruning.texts(columns.rows().column(test.column()), test)));
  }

  private static Expression filter(
      Region region, Columns columns, Function<Region.Test, Optional<? extends List<?>>> values) {
    return region.fold(
        test -> filter(test, columns, values.apply(test)),
        parts -> parts.stream().reduce(Expressions.alwaysTrue(), Expressions::and),
        parts -> parts.stream().reduce(Expressions.alwaysFalse(), Expressions::or));
  }

  private static Expression filter(
      Region.Test test, Columns columns, Optional<? extends List<?>> literals) {
    TableSchema schema = columns.rows();
    String name = columns.schema().columns().get(test.column()).name();
    // Iceberg reads a dot as the way into a struct. The field of a reserved name may have either of
    // two.
    return literals
        .filter(
            values ->
                !name.contains(".") && !FieldNames.isReserved(schema.column(test.column()).name()))
        .<Expression>map(
            values ->
                switch (test.operator()) {
                  case IN -> Expressions.in(name, values);
                  case NOT -> Expressions.notIn(name, values);
                  case GT -> Expressions.greaterThan(name, values.get(0));
                  case GTE -> Expressions.greaterThanOrEqual(name, values.get(0));
                  case LT -> Expressions.lessThan(name, values.get(0));
                  case LTE -> Expressions.lessThanOrEqual(name, values.get(0));
                })
        .orElse(Expressions.alwaysTrue());
  }

  @Override
  public Stamp stamp() {
    return Marks.stamp(metadata);
  }

  @Override
  public TableSchema schema() {
    return shown.columns().rows();
  }

  @Override
  public int parts() {
    return tasks.size();
  }

  @Override
  public void read(int part, IntPredicate wanted, RowWriter out) {
    FileScanTask task = tasks.get(part);
    try {
      RoaringBitmap near = near(task.file());
      if (near != null && near.isEmpty()) {
        return;
      }
      LiveFile file = files.live(task);
      RoaringBitmap rows =
          shown.columns().size() == files.columns().size() ? file.undeleted() : files.current(file);
      shown.copy(task.file(), near == null ? rows : RoaringBitmap.and(rows, near), wanted, out);
    } catch (IOException | RuntimeException e) {
      throw Faults.isDamage(e) ? unreadable(task, e) : table.lake.faults.of(e);
    }
  }

  /** The rows that may be in the region, or null for all. */
  private @Nullable RoaringBitmap near(DataFile file) throws IOException {
    RoaringBitmap exact =
        texts == null
            ? null
            : table.lake.rowsByText.find(files, file, texts.column(), texts.values()).orElse(null);
    return (exact != null || rowGroups.op() == Expression.Operation.TRUE)
        ? exact
        : files.near(file, rowGroups);
  }

  private Fault unreadable(FileScanTask task, Exception error) {
    boolean stillThere =
        table.lake.faults.guard(() -> files.plan(table.present(table.load()))).stream()
            .anyMatch(
                now ->
                    now.file().location().equals(task.file().location())
                        && locations(now).equals(locations(task)));
    return stillThere
        ? new Fault.Stale(task.file().location() + " is missing or damaged: " + error.getMessage())
        : new Fault.Conflict("the snapshot that was being read has expired");
  }

  private static List<String> locations(FileScanTask task) {
    return task.deletes().stream().map(DeleteFile::location).toList();
  }

  @Override
  public void trust() {
    table.trust(metadata.currentSnapshot().snapshotId());
  }

  @Override
  public void close() {}
}
