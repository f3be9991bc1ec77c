package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Batch;
import java.util.List;

/**
 * Writes one part of one table. One thread uses it, and ends with {@link #finish} or {@link
 * #abort}.
 */
public interface TableWriter {
  /**
   * Takes rows of a copy or of a changelog, a truncate, or one folded window of changes. The caller
   * keeps the batch.
   *
   * <p>In a window, each update and delete removes one row that has its old key and was there
   * before the window; an update's unchanged cells come from that row. Then the inserts and updates
   * add their rows. Deletes come last in the batch, those too whose row may be missing.
   *
   * @throws Fault.Stale if a row to remove is not there
   */
  Receipt apply(Batch batch);

  List<Fragment> finish();

  /** Removes what was written. Does not throw. */
  void abort();
}
