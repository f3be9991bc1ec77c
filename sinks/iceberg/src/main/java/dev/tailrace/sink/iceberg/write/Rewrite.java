package dev.tailrace.sink.iceberg.write;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.transform.Widening;
import dev.tailrace.sink.iceberg.catalog.LakeTable;
import dev.tailrace.sink.iceberg.io.FileChange;
import dev.tailrace.sink.iceberg.io.LiveFile;
import dev.tailrace.sink.iceberg.io.TableFiles;
import dev.tailrace.sink.iceberg.schema.Columns;
import dev.tailrace.sink.iceberg.schema.FieldNames;
import dev.tailrace.sink.iceberg.schema.Schemas;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;

/**
 * Writes a table's rows again, with the values that an evolution gives them. Not every engine reads
 * defaults for earlier rows, and format 2 has none.
 */
public final class Rewrite {
  private final LakeTable table;
  private final Evolution evolution;
  private final TableMetadata base;
  private final TableFiles stored;
  private final TableFiles earlier;
  private final TableFiles later;
  // For each of the table's later fields, its place in the evolution, or -1.
  private final int[] places;

  public Rewrite(LakeTable table, Evolution evolution) {
    table.lake.sweepScratch();
    this.table = table;
    this.evolution = evolution;
    synchronized (table) {
      this.base = table.unaltered(table.load());
      this.stored = table.files(base);
    }
    TableMetadata evolved = table.evolved(evolution, base);
    Schema schema =
        table.history == null
            ? evolved.schema()
            : Schemas.forHistory(evolution.to(), table.history, evolved);
    List<String> names = FieldNames.of(evolution.to(), evolved).names();
    this.places =
        schema.columns().stream().mapToInt(field -> names.indexOf(field.name())).toArray();
    List<ColumnSpec> columns = new ArrayList<>(Columns.of(schema).rows().columns());
    IntStream.range(0, places.length)
        .filter(i -> places[i] >= 0)
        .forEach(i -> columns.set(i, evolution.to().column(places[i])));
    this.later = table.files(evolved, Columns.plain(new TableSchema(columns, List.of()), schema));

    List<ColumnSpec> read = new ArrayList<>(columns);
    List<Types.NestedField> fields = new ArrayList<>(schema.columns());
    for (int i = 0; i < places.length; i++) {
      if (places[i] >= 0 && evolution.convertsInLake(places[i])) {
        ColumnSpec origin = requireNonNull(evolution.origin(places[i]));
        read.set(i, origin);
        fields.set(
            i,
            Types.NestedField.from(requireNonNull(Schemas.field(base.schema(), origin.name())))
                .withName(fields.get(i).name())
                .build());
      }
    }
    this.earlier = stored.with(Columns.plain(new TableSchema(read, List.of()), new Schema(fields)));
  }

  public List<Fragment> run() {
    Workspace old = new Workspace(table, stored, base);
    Workspace written = new Workspace(table, later, null);
    try (Batch fills = evolution.fills(later.context().allocator())) {
      table.lake.readers.check(fills);
      // A partition at a time, and ended rows apart from current ones.
      for (List<LiveFile> group : Arranger.groups(old.committed(), stored.columns())) {
        try (Arranger out = Arranger.like(table.lake, later, base, group.get(0).file)) {
          for (LiveFile file : group) {
            earlier.read(
                file.file,
                file.undeleted(),
                (batch, positions) -> convert(batch, fills, out.rows()));
          }
          written.add(out.finish());
        }
      }
    } catch (IOException | RuntimeException e) {
      written.abort(List.of());
      throw old.fault(e);
    }
    return Stream.concat(
            Stream.of(new FileChange.Basis(table.id, base.currentSnapshot().snapshotId())),
            written.fragments().stream())
        .toList();
  }

  private void convert(Batch batch, Batch fills, RowWriter out) {
    batch.check();
    boolean[] filled = new boolean[places.length];
    IntStream.range(0, places.length)
        .forEach(i -> filled[i] = evolution.filled().contains(places[i]));
    for (int row = 0; row < batch.rows(); row++) {
      for (int i = 0; i < places.length; i++) {
        Column column = batch.column(i);
        if (filled[i]) {
          out.writeCell(fills.column(places[i]), 0);
        } else {
          Widening.write(column, row, later.columns().rows().column(i).type(), out);
        }
      }
      out.endRow();
    }
  }
}
