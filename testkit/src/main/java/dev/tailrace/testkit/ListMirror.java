package dev.tailrace.testkit;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Signal;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.contract.TableWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The plainest mirror there is: a list of rows that takes batches as {@link TableWriter#apply}
 * describes.
 */
public final class ListMirror {
  private final List<List<@Nullable Object>> rows;

  public ListMirror(List<List<@Nullable Object>> rows) {
    this.rows = new ArrayList<>(rows);
  }

  public List<List<@Nullable Object>> rows() {
    return List.copyOf(rows);
  }

  public void apply(Batch batch) {
    if (batch.signal() instanceof Signal.Truncate) {
      rows.clear();
    }
    int[] identity = batch.schema().identity();
    List<List<@Nullable Object>> added = new ArrayList<>();
    for (int index = 0; index < batch.rows(); index++) {
      List<@Nullable Object> row = new ArrayList<>(Values.read(batch.columns(), index));
      if (batch.operation(index) != Operation.INSERT) {
        List<@Nullable Object> key = Values.read(batch.oldKeyColumns(index), index);
        Predicate<List<@Nullable Object>> hasKey =
            candidate ->
                Arrays.stream(identity).allMatch(i -> Objects.equals(candidate.get(i), key.get(i)));
        if (batch.operation(index) == Operation.DELETE_IF_PRESENT) {
          rows.removeIf(hasKey);
          continue;
        }
        List<@Nullable Object> old =
            rows.stream()
                .filter(hasKey)
                .findFirst()
                .orElseThrow(() -> new AssertionError("the mirror has no row " + key));
        rows.remove(old);
        IntStream.range(0, row.size())
            .filter(i -> row.get(i) == Values.Mark.UNCHANGED)
            .forEach(i -> row.set(i, old.get(i)));
      }
      if (batch.operation(index) != Operation.DELETE) {
        added.add(row);
      }
    }
    rows.addAll(added);
  }
}
