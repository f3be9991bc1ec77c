package dev.tailrace.pipeline.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchView;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Stamp;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * The columns that a sink adds to its mirrors, after the source's, about each row's last change.
 */
public record MetadataColumns(List<Name> names) {
  public static final MetadataColumns NONE = new MetadataColumns(List.of());

  /** They mean what a changelog's columns of these names do. */
  public enum Name {
    COMMITTED_AT,
    POSITION;

    private ColumnSpec spec() {
      ColumnSpec logged =
          ChangeRows.ADDED.column(this == POSITION ? ChangeRows.POSITION : ChangeRows.COMMITTED_AT);
      return new ColumnSpec(logged.name(), logged.type(), ColumnSpec.METADATA, null);
    }
  }

  public MetadataColumns {
    names = names.stream().distinct().sorted().toList();
  }

  /** Those that a sink's checkpoint has. */
  static MetadataColumns in(Stamp stored) {
    return new MetadataColumns(
        Stream.of(Name.values())
            .filter(name -> stored.shape().schema().columns().contains(name.spec()))
            .toList());
  }

  private List<ColumnSpec> columns() {
    return names.stream().map(Name::spec).toList();
  }

  /** Throws {@link Fault.Unfit} if the table has a column of these names. */
  public TableSchema extend(TableSchema source) {
    for (ColumnSpec own : columns()) {
      if (source.names().stream().anyMatch(own.name()::equalsIgnoreCase)) {
        throw new Fault.Unfit(
            "it has a column \""
                + own.name()
                + "\", which metadata_columns adds. Give that column a `rename`, and restart.");
      }
    }
    return names.isEmpty()
        ? source
        : new TableSchema(
            Stream.concat(source.columns().stream(), columns().stream()).toList(), source.key());
  }

  /** A checkpoint as the sink stores it. */
  Stamp extend(Stamp stamp) {
    return with(stamp, extend(stamp.shape().schema()));
  }

  /** A checkpoint as the runtime knows it. */
  static Stamp strip(Stamp stored) {
    TableSchema all = stored.shape().schema();
    return with(
        stored,
        new TableSchema(
            all.columns().stream().filter(column -> !column.holdsMetadata()).toList(), all.key()));
  }

  private static Stamp with(Stamp stamp, TableSchema schema) {
    Shape old = stamp.shape();
    return schema.size() == old.schema().size()
        ? stamp
        : new Stamp(
            stamp.version(),
            stamp.position(),
            new Shape(
                old.table(),
                schema,
                old.definition(),
                old.logsOldRows(),
                old.upserts(),
                old.mapping(),
                old.fallbacks(),
                old.refreshed()),
            stamp.rows(),
            stamp.era(),
            stamp.exposure(),
            stamp.omissions(),
            stamp.changes(),
            stamp.contents());
  }

  /** The rows keep what they have in these columns. */
  Evolution extend(Evolution evolution, BufferAllocator allocator) {
    if (names.isEmpty()) {
      return evolution;
    }
    try (Batch fills = evolution.fills(allocator);
        Batch nulls =
            Batch.fromRows(
                fills.table(),
                new TableSchema(columns(), List.of()),
                List.of(Collections.<@Nullable Object>nCopies(names.size(), null)),
                allocator);
        Batch row =
            Batch.of(
                fills.table(),
                Stream.concat(fills.columns().stream(), nulls.columns().stream()).toList(),
                allocator)) {
      return new Evolution(
          extend(evolution.from()),
          extend(evolution.to()),
          Stream.concat(
                  evolution.origins().stream(),
                  IntStream.range(0, names.size()).mapToObj(i -> evolution.from().size() + i))
              .toList(),
          row,
          allocator);
    }
  }

  /** Changes, each with its own commit. The caller keeps the batch, and owns the result. */
  public Batch add(Batch batch, BufferAllocator allocator) {
    return names.isEmpty()
        ? batch.retain()
        : add(
            batch,
            out -> {
              Changes changes = batch.changes();
              for (int run = 0; changes != null && run < changes.runs(); run++) {
                write(changes.runCommit(run), changes.runEnd(run) - changes.runStart(run), out);
              }
            },
            allocator);
  }

  /** The same for the rows of a snapshot. */
  public Batch add(Batch batch, Commit snapshot, BufferAllocator allocator) {
    return names.isEmpty()
        ? batch.retain()
        : add(batch, out -> write(snapshot, batch.rows(), out), allocator);
  }

  private Batch add(Batch batch, Consumer<RowWriter> cells, BufferAllocator allocator) {
    TableSchema whole = extend(batch.schema());
    try (Builder out =
        Builder.unbounded(
            batch.table(), Part.STREAM, new TableSchema(columns(), List.of()), allocator)) {
      cells.accept(out);
      try (Batch own = out.take()) {
        BatchView view = batch.view();
        for (Column column : own.columns()) {
          view = view.addColumn(column);
        }
        return view.as(whole).flatten(allocator);
      }
    }
  }

  private void write(Commit commit, int rows, RowWriter out) {
    boolean timed = names.contains(Name.COMMITTED_AT);
    byte[] label = names.contains(Name.POSITION) ? commit.position().label().getBytes(UTF_8) : null;
    for (int row = 0; row < rows; row++) {
      if (timed) {
        out.writeTimestamp(commit.timeMicros());
      }
      if (label != null) {
        out.writeUtf8(label, 0, label.length);
      }
      out.endRow();
    }
  }
}
