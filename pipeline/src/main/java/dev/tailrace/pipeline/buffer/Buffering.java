package dev.tailrace.pipeline.buffer;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableSchema;
import java.util.Iterator;
import java.util.List;

/**
 * Work that must see all its input first. It keeps nothing itself: all its state is in an {@link
 * Execution}, so any thread or process can do any step.
 */
public interface Buffering {
  /**
   * Checks the arguments against the input, and gives the output's schema. Throws {@link
   * IllegalArgumentException}.
   */
  TableSchema bind(TableSchema input);

  /** Stores a batch, which the caller keeps, and returns the id of its state. */
  long process(Batch batch, Execution execution);

  /** Merges states, which it uses up, into units of output. */
  List<Long> combine(List<Long> states, Execution execution);

  /** About how many rows a unit will give. */
  default long estimate(long unit, Execution execution) {
    return execution.rows(unit);
  }

  /** A unit's batches. The caller releases each. */
  default Iterator<Batch> finalizeUnit(long unit, Execution execution) {
    return execution.read(unit);
  }
}
