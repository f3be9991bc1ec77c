package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.transform.Pruning;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.function.LongConsumer;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.parquet.ParquetRuntimeException;

/** One snapshot of a mirror. Each data file is a part. */
final class IcebergScan implements TableStore.Scan {
  private final SinkTable table;
  private final TableMetadata metadata;
  private final Stamp stamp;
  private final List<FileScanTask> tasks;
  private final LongConsumer trusted;

  IcebergScan(SinkTable table, Region region, LongConsumer trusted) throws IOException {
    this.table = table;
    this.metadata = table.present();
    this.stamp = Marks.stamp(metadata);
    this.trusted = trusted;
    Schemas.requireColumns(stamp.shape().schema(), metadata);
    this.tasks =
        table.scan(
            metadata,
            region.fold(
                this::filter,
                parts -> parts.stream().reduce(Expressions.alwaysTrue(), Expressions::and),
                parts -> parts.stream().reduce(Expressions.alwaysFalse(), Expressions::or)));
  }

  private Expression filter(Region.Test test) {
    TableSchema schema = stamp.shape().schema();
    String name = schema.column(test.column()).name();
    // Iceberg reads a dot as the way into a struct.
    return Pruning.numbers(schema, test)
        .filter(values -> !name.contains("."))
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
    return stamp;
  }

  @Override
  public int parts() {
    return tasks.size();
  }

  @Override
  public void read(int part, IntPredicate wanted, RowWriter out) {
    FileScanTask task = tasks.get(part);
    TableFiles files = table.files(stamp.shape().schema(), metadata.schema());
    try {
      files.readLive(task, wanted, out);
    } catch (IOException | UncheckedIOException | NotFoundException | ParquetRuntimeException e) {
      throw unreadable(task, e);
    }
  }

  private synchronized Fault unreadable(FileScanTask task, Exception error) {
    boolean stillThere =
        IcebergSink.guard(() -> table.scan(table.present())).stream()
            .anyMatch(now -> now.file().location().equals(task.file().location()));
    return stillThere
        ? new Fault.Stale(task.file().location() + " is missing or damaged: " + error.getMessage())
        : SinkTable.compacted();
  }

  @Override
  public void trust() {
    trusted.accept(metadata.currentSnapshot().snapshotId());
  }

  @Override
  public void close() {}
}
