package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import java.util.List;
import java.util.Map;

/**
 * A sink whose tables can be written from several machines, one at a time each.
 *
 * <p>Workers cannot share one progress record, so each table then has a part of its own, which
 * counts for more than the record. {@link #store} removes all parts.
 */
public interface SharedSink extends Sink {
  /** The parts as they are now. It comes after {@link #open} or {@link #look}. */
  List<String> parts();

  /** Durably stores these parts, and leaves those of other tables alone. */
  void storeParts(Map<TableId, String> parts);

  /**
   * Ends any commit to the table that its last writer has left open, and that would block the next.
   */
  default void takeOver(TableId table) {}
}
