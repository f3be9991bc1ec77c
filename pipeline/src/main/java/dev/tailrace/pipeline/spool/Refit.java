package dev.tailrace.pipeline.spool;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mapping;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.transform.ShapeChange;
import dev.tailrace.pipeline.transform.Widening;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * Makes spooled changes into what the log would give one who follows the table in another layout.
 * That follower has its own proof that no value was rewritten, so only the columns need matching.
 */
public final class Refit {
  private static final int ABSENT = -1;

  private final Shape from;
  private final Shape to;
  private final int[] origins;

  /**
   * Takes whether the follower is on its way to other columns, and so can fill those that are
   * absent.
   *
   * @throws Fault.Stale if the changes do not have all that it wants
   */
  public Refit(Layout spooled, Layout wanted, boolean evolves) {
    this.from = spooled.shape();
    this.to = wanted.shape();
    List<Integer> have = spooled.columns();
    List<Integer> want = requireNonNull(wanted.columns());
    if (have == null
        || (evolves && spooled.assumed())
        || !wanted.parts().containsAll(spooled.parts())
        || !filters(from, have).equals(filters(to, want))) {
      throw unsupported();
    }
    this.origins = new int[to.schema().size()];
    for (int i = 0; i < origins.length; i++) {
      Mapping.Output output = to.outputs().get(i);
      int input = have.indexOf(want.get(output.column()));
      origins[i] =
          input < 0 ? ABSENT : from.outputs().indexOf(new Mapping.Output(input, output.mask()));
      if (origins[i] == ABSENT ? !(evolves && input < 0) : !gives(origins[i], i, output)) {
        throw unsupported();
      }
    }
  }

  private static Fault unsupported() {
    return new Fault.Stale("it changed in a way that its spooled changes cannot follow");
  }

  private static Set<Mapping.Filter> filters(Shape shape, List<Integer> numbers) {
    return shape.filters().stream()
        .map(filter -> new Mapping.Filter(numbers.get(filter.column()), filter.condition()))
        .collect(toSet());
  }

  private boolean gives(int origin, int column, Mapping.Output output) {
    return ShapeChange.widens(from, origin, to, column)
        && Objects.equals(from.zone(from.outputs().get(origin).column()), to.zone(output.column()))
        && (output.mask() != Rules.Mask.HASH
            || Objects.equals(
                requireNonNull(from.mapping()).secret(), requireNonNull(to.mapping()).secret()));
  }

  /**
   * The caller keeps the batch, and owns the result.
   *
   * @param fills gives one row, with what an absent column holds
   */
  public Batch apply(Batch batch, Supplier<Batch> fills, BufferAllocator allocator) {
    if (batch.signal() != null
        || (from.schema().equals(to.schema())
            && IntStream.range(0, origins.length).allMatch(i -> origins[i] == i))) {
      return batch.retain();
    }
    Changes changes = requireNonNull(batch.changes());
    try (Batch fill =
            Arrays.stream(origins).anyMatch(origin -> origin == ABSENT) ? fills.get() : null;
        Builder out = Builder.unbounded(batch.table(), Part.STREAM, to.schema(), allocator)) {
      Batch oldFill = to.logsOldRows() ? fill : null;
      for (int row = 0; row < batch.rows(); row++) {
        if (changes.hasBefore(row)) {
          out.beginBefore();
          write(batch.before(), row, oldFill, out);
          out.endBefore();
        }
        write(batch.columns(), row, changes.operation(row).adds() ? fill : oldFill, out);
        out.endRow(changes.operation(row), changes.commit(row), changes.ordinal(row));
      }
      return out.take();
    }
  }

  private void write(List<Column> cells, int row, @Nullable Batch fill, RowWriter out) {
    for (int i = 0; i < origins.length; i++) {
      if (origins[i] != ABSENT) {
        Widening.write(cells.get(origins[i]), row, to.schema().column(i).type(), out);
      } else if (fill != null) {
        out.writeCell(fill.column(i), 0);
      } else {
        out.writeNull();
      }
    }
  }
}
