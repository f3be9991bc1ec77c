package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fragment;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;

/**
 * Writes a table's live rows again, with the values that an evolution gives them. Format 2 has no
 * defaults for earlier rows.
 */
final class Rewrite {
  private static final long FILE_BYTES = 256 << 20;

  private final SinkTable table;
  private final Evolution evolution;
  private final TableMetadata base;
  private final TableFiles earlier;
  private final TableFiles later;
  // For each of the table's later fields, its place in the evolution, or -1.
  private final int[] places;

  Rewrite(SinkTable table, Evolution evolution, TableMetadata base, Schema schema) {
    this.table = table;
    this.evolution = evolution;
    this.base = base;
    this.places =
        schema.columns().stream()
            .mapToInt(field -> evolution.to().names().indexOf(field.name()))
            .toArray();
    List<ColumnSpec> columns =
        IntStream.range(0, places.length)
            .mapToObj(
                i ->
                    places[i] >= 0
                        ? evolution.to().column(places[i])
                        : ColumnSpec.of(
                            schema.columns().get(i).name(),
                            Schemas.dataType(schema.columns().get(i).type())))
            .toList();
    this.later = table.files(new TableSchema(columns, List.of()), schema);
    List<ColumnSpec> read = new ArrayList<>(columns);
    List<Types.NestedField> fields = new ArrayList<>(schema.columns());
    for (int i = 0; i < places.length; i++) {
      if (prints(i)) {
        ColumnSpec origin = requireNonNull(evolution.origin(places[i]));
        read.set(i, origin);
        fields.set(
            i,
            Types.NestedField.from(base.schema().asStruct().field(origin.name()))
                .withName(fields.get(i).name())
                .build());
      }
    }
    this.earlier = table.files(new TableSchema(read, List.of()), new Schema(fields));
  }

  private boolean prints(int field) {
    return places[field] >= 0 && evolution.prints(places[field]);
  }

  List<Fragment> run() throws IOException {
    List<FileChange.Added> added = new ArrayList<>();
    try (Batch fills = evolution.fills(later.context().allocator())) {
      for (Iterator<FileScanTask> tasks = table.scan(base).iterator(); tasks.hasNext(); ) {
        write(tasks, fills).ifPresent(added::add);
      }
    } catch (IOException | RuntimeException e) {
      added.forEach(file -> IcebergSink.deleteQuietly(later.io(), file.file().location()));
      throw e;
    }
    return Stream.<Fragment>concat(
            Stream.of(new FileChange.Rewritten(base.currentSnapshot().snapshotId())),
            added.stream())
        .toList();
  }

  /** Makes one file of as many as fit. */
  private Optional<FileChange.Added> write(Iterator<FileScanTask> tasks, Batch fills)
      throws IOException {
    AtomicLong rows = new AtomicLong();
    try (NewFile file = later.create("", later.fields());
        Builder out =
            earlier.builder(
                earlier.rows(),
                batch -> {
                  rows.addAndGet(batch.rows());
                  file.receiver().send(convert(batch, fills));
                  batch.close();
                })) {
      for (long bytes = 0; tasks.hasNext() && bytes < FILE_BYTES; ) {
        FileScanTask task = tasks.next();
        earlier.readLive(task, column -> true, out);
        bytes += task.file().fileSizeInBytes();
      }
      out.flush();
      return rows.get() == 0
          ? Optional.empty()
          : Optional.of(new FileChange.Added(file.finishData(), later.schema()));
    }
  }

  private Batch convert(Batch batch, Batch fills) {
    batch.check();
    boolean[] filled = new boolean[places.length];
    IntStream.range(0, places.length)
        .forEach(i -> filled[i] = evolution.filled().contains(places[i]));
    try (Builder out =
        Builder.unbounded(batch.table(), Part.STREAM, later.rows(), later.context().allocator())) {
      for (int row = 0; row < batch.rows(); row++) {
        for (int i = 0; i < places.length; i++) {
          Column column = batch.column(i);
          if (filled[i]) {
            out.writeCell(fills.column(places[i]), 0);
          } else if (!prints(i)) {
            out.writeCell(column, row);
          } else {
            Values.write(later.rows().column(i), Printer.text(column, row), out);
          }
        }
        out.endRow();
      }
      return out.take();
    }
  }
}
