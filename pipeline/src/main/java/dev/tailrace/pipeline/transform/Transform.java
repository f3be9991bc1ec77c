package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchView;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Mapping;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.UnsupportedValueException;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.commons.lang3.Validate;
import org.jspecify.annotations.Nullable;

/**
 * Turns the batches that a source writes for one table into those that the sinks get. Those of a
 * table that {@link Shape#varies varies} pass as they are. One thread uses it.
 */
public final class Transform {
  private final Shape shape;
  private final @Nullable Masks masks;
  private final @Nullable RowFilter filter;

  Transform(Shape shape, Rules rules) {
    Mapping mapping = shape.varies() ? null : shape.mapping();
    this.shape = shape;
    this.masks = mapping == null ? null : new Masks(rules.secret());
    this.filter =
        (mapping == null || mapping.filters().isEmpty())
            ? null
            : filter(mapping, rules, requireNonNull(masks));
  }

  private static RowFilter filter(Mapping mapping, Rules rules, Masks masks) {
    Map<String, Condition> conditions = new HashMap<>();
    rules
        .entries()
        .forEach(
            entry ->
                entry
                    .where()
                    .values()
                    .forEach(
                        condition ->
                            conditions.put(masks.digest(Json.write(condition)), condition)));
    return new RowFilter(
        RowTest.all(
            mapping.filters().stream()
                .map(
                    filter ->
                        RowTest.of(
                            mapping.input(),
                            filter.column(),
                            requireNonNull(conditions.get(filter.condition()))))
                .toList()));
  }

  public Shape shape() {
    return shape;
  }

  /**
   * The caller keeps the batch, and owns the result, which may have no rows. A control batch passes
   * as it is.
   *
   * @throws Fault.Stale if the log left out a value that a filter needs
   * @throws Fault.Unfit for a value that {@code as:} cannot convert
   */
  public Batch apply(Batch batch, BufferAllocator allocator) {
    Mapping mapping = shape.mapping();
    if (mapping == null || shape.varies() || batch.signal() != null) {
      return batch.retain();
    }
    List<Batch> owners = new ArrayList<>();
    try (Batch kept = filter == null ? batch.retain() : filter.apply(batch, allocator)) {
      BatchView view = kept.view();
      int[] chosen = mapping.outputs().stream().mapToInt(Mapping.Output::column).toArray();
      for (int i = 0; i < chosen.length; i++) {
        Rules.Mask mask = mapping.outputs().get(i).mask();
        if (mask != null || shape.casts(chosen[i])) {
          Column now = convert(kept.columns(), i, owners, allocator);
          view =
              view.addColumn(
                  now,
                  kept.before().isEmpty() ? null : convert(kept.before(), i, owners, allocator));
          chosen[i] = view.schema().size() - 1;
        }
      }
      return view.project(chosen).as(shape.schema()).flatten(allocator);
    } finally {
      owners.forEach(Batch::close);
    }
  }

  private Column convert(
      List<Column> rows, int output, List<Batch> owners, BufferAllocator allocator) {
    try (Builder out =
        Builder.unbounded(
            shape.table(),
            Part.STREAM,
            new TableSchema(List.of(shape.schema().column(output)), List.of()),
            allocator)) {
      Mapping.Output chosen = shape.outputs().get(output);
      if (chosen.mask() == null) {
        cast(rows, chosen.column(), shape.schema().column(output), out);
      } else {
        requireNonNull(masks).write(chosen.mask(), rows.get(chosen.column()), out);
      }
      Batch owner = out.take();
      owners.add(owner);
      return owner.column(0);
    }
  }

  private void cast(List<Column> rows, int column, ColumnSpec wanted, RowWriter out) {
    boolean isKey = shape.input().key().contains(column);
    Cast cast = Cast.of(shape.input().column(column), wanted, shape.zone(column), isKey);
    boolean textKey = isKey && Cast.mayJoin(shape.input().column(column));
    Column cells = rows.get(column);
    for (int i = 0; i < cells.size(); i++) {
      int row = i;
      try {
        if (cells.isPresent(row)) {
          Validate.isTrue(!textKey || Cast.isPlain(cells, row, wanted));
          cast.write(cells, row, out);
        } else if (cells.isUnchanged(row)) {
          out.writeUnchanged();
        } else {
          out.writeNull();
        }
      } catch (IllegalArgumentException | ArithmeticException | DateTimeException e) {
        throw new UnsupportedValueException(
                (isKey && Cast.CLAMPED.equals(wanted.logical()))
                    ? "a value that a clamped infinity could not be told from"
                    : wanted.type().utc()
                        ? "a time that the clocks of its `zone` skipped or showed twice"
                        : "a value that does not convert exactly to the type that `as:` gives it",
                null)
            .in(shape, column, (key, index) -> key.writeCell(rows.get(index), row));
      }
      out.endRow();
    }
  }

  /**
   * Throws {@link Fault.Stale} if a row came into the filter without a value that the log left out,
   * so that no sink has it.
   */
  public static void requireNoHoles(Batch result, Shape shape) {
    if (!shape.filters().isEmpty() && hasHoles(result)) {
      throw new Fault.Stale(
          "an update made a row match `where`, and the WAL left out its unchanged TOAST value");
    }
  }

  private static boolean hasHoles(Batch result) {
    return result.columns().stream()
        .filter(Column::hasUnchanged)
        .anyMatch(
            column ->
                IntStream.range(0, result.rows())
                    .anyMatch(
                        row ->
                            column.isUnchanged(row) && result.operation(row) == Operation.INSERT));
  }
}
