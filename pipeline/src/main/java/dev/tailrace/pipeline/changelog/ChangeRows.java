package dev.tailrace.pipeline.changelog;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchView;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Commit;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Stamp;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * Turns one table's batches into changelog rows: six columns about the change, and then the table's
 * own, which are shared and not copied.
 */
public final class ChangeRows {
  public static final int OP = 0;
  public static final int POSITION = 1;
  public static final int SEQ = 2;
  public static final int COMMITTED_AT = 3;
  public static final int BEFORE = 4;
  public static final int UNCHANGED = 5;

  /** The columns that a changelog adds. */
  public static final TableSchema ADDED =
      new TableSchema(
          List.of(
              ColumnSpec.of("_op", Kind.STRING),
              ColumnSpec.of("_position", Kind.STRING),
              ColumnSpec.of("_seq", Kind.INT64),
              ColumnSpec.of("_committed_at", DataType.INSTANT),
              ColumnSpec.of("_before", LogicalType.JSON),
              ColumnSpec.of("_unchanged", DataType.listOf(DataType.of(Kind.STRING)))),
          List.of());

  private final TableId table;
  private final TableSchema schema;
  private final int[] logged;
  private final int era;
  private final BufferAllocator allocator;

  /**
   * Throws {@link Fault.Unfit} if the table has a column of a changelog's own.
   *
   * @param era see {@link Stamp#era}
   */
  public ChangeRows(Shape shape, int era, BufferAllocator allocator) {
    List<ColumnSpec> columns = new ArrayList<>(ADDED.columns());
    for (ColumnSpec column : shape.schema().columns()) {
      if (ADDED.columns().stream()
          .anyMatch(added -> added.name().equalsIgnoreCase(column.name()))) {
        throw new Fault.Unfit(
            "it has a column \""
                + column.name()
                + "\", which a changelog adds itself. Give that column a `rename`, and restart.");
      }
      // Any cell may be null here, which a domain may forbid.
      columns.add(
          new ColumnSpec(
              column.name(),
              column.type(),
              column.logical(),
              column.nativeType() == null ? null : column.nativeType().resolved()));
    }
    this.table = shape.table();
    this.schema = new TableSchema(columns, List.of());
    this.logged =
        (shape.logsOldRows()
                ? IntStream.range(0, shape.schema().size())
                : shape.schema().key().stream().mapToInt(Integer::intValue))
            .toArray();
    this.era = era;
    this.allocator = allocator;
  }

  public TableSchema schema() {
    return schema;
  }

  /** A later era's positions sort after an earlier one's, whatever their sources call them. */
  public static String label(Position position, int era) {
    return era == 0
        ? position.label()
        : String.format(Locale.ROOT, "v%04d:%s", era, position.label());
  }

  /** The name under which a changelog keeps a column's values from before its type changed. */
  public static String retiredName(String column, Predicate<String> taken) {
    return IntStream.iterate(1, n -> n + 1)
        .mapToObj(n -> column + "__" + n)
        .filter(taken.negate())
        .findFirst()
        .orElseThrow();
  }

  /** The rows for a batch of changes. The caller keeps it, and owns the result. */
  public Batch changes(Batch batch) {
    Changes changes = requireNonNull(batch.changes());
    List<Column> gaps = batch.columns().stream().filter(Column::hasUnchanged).toList();
    try (Builder out = Builder.unbounded(table, Part.STREAM, ADDED, allocator)) {
      for (int run = 0; run < changes.runs(); run++) {
        Operation operation =
            changes.runOperation(run).adds() ? changes.runOperation(run) : Operation.DELETE;
        byte[] name = operation.name().toLowerCase(Locale.ROOT).getBytes(UTF_8);
        Commit commit = changes.runCommit(run);
        byte[] label = label(commit.position(), era).getBytes(UTF_8);
        long ordinal = changes.ordinal(changes.runStart(run));
        for (int row = changes.runStart(run); row < changes.runEnd(run); row++) {
          begin(name, label, ordinal++, commit, out);
          if (operation == Operation.DELETE || changes.hasBefore(row)) {
            byte[] before = JsonCells.object(batch.oldKeyColumns(row), logged, row);
            out.writeUtf8(before, 0, before.length);
          } else {
            out.writeNull();
          }
          writeUnchanged(gaps, row, out);
          out.endRow();
        }
      }
      return join(out, batch);
    }
  }

  private static void writeUnchanged(List<Column> gaps, int row, RowWriter out) {
    List<Column> left =
        gaps.isEmpty() ? gaps : gaps.stream().filter(column -> column.isUnchanged(row)).toList();
    if (left.isEmpty()) {
      out.writeNull();
    } else {
      out.beginList();
      left.forEach(column -> out.writeString(column.spec().name()));
      out.endList();
    }
  }

  /** The rows for a batch of a copy, numbered from {@code firstSeq}. */
  public Batch reads(Batch batch, Commit snapshot, long firstSeq) {
    return uniform("read", batch, snapshot, firstSeq);
  }

  public Batch truncate(Commit commit, long seq) {
    TableSchema own =
        new TableSchema(schema.columns().subList(ADDED.size(), schema.size()), List.of());
    try (Batch nulls =
        Batch.fromRows(
            table,
            own,
            List.of(Collections.<@Nullable Object>nCopies(own.size(), null)),
            allocator)) {
      return uniform("truncate", nulls, commit, seq);
    }
  }

  private Batch uniform(String operation, Batch batch, Commit commit, long firstSeq) {
    byte[] name = operation.getBytes(UTF_8);
    byte[] label = label(commit.position(), era).getBytes(UTF_8);
    try (Builder out = Builder.unbounded(table, Part.STREAM, ADDED, allocator)) {
      for (int row = 0; row < batch.rows(); row++) {
        begin(name, label, firstSeq + row, commit, out);
        out.writeNull();
        out.writeNull();
        out.endRow();
      }
      return join(out, batch);
    }
  }

  private static void begin(
      byte[] operation, byte[] label, long seq, Commit commit, RowWriter out) {
    out.writeUtf8(operation, 0, operation.length);
    out.writeUtf8(label, 0, label.length);
    out.writeLong(seq);
    out.writeTimestamp(commit.timeMicros());
  }

  private Batch join(Builder added, Batch cells) {
    cells.check();
    try (Batch own = added.take()) {
      BatchView view = own.view();
      for (Column column : cells.columns()) {
        view = view.addColumn(column.withoutMarks());
      }
      return view.as(schema).flatten(allocator);
    }
  }
}
