package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A place that holds mirrors. One thread calls it, except that writers for the ranges of a copy are
 * made and used on the copy's threads. An I/O error of any type counts as transient.
 */
public interface Sink extends AutoCloseable {
  /**
   * Forgets all that is cached, and returns the last record given to {@link #store}. Changes
   * nothing.
   */
  Optional<String> open();

  /** What is stored for a table; none if it is missing, or is not this pipeline's. */
  Optional<Stored> stored(TableId table);

  /**
   * A writer whose work nobody sees until it is committed.
   *
   * @throws Fault.Unfit if the table exists and this pipeline did not create it
   */
  TableWriter writer(Shape shape, Part part);

  /**
   * Commits each table atomically, or all of them together. Returns one outcome for each, in order.
   */
  List<Outcome> commit(List<TableCommit> commits);

  /**
   * Deletes fragments that were certainly not committed, and never will be. Any thread may call
   * this.
   */
  void discard(List<Fragment> fragments);

  /** Durably stores the runtime's record of how far each table is complete. */
  void store(String progress);

  @Override
  void close();

  /**
   * A table's stamp.
   *
   * @param altered how someone else changed the rows since, if they did
   */
  record Stored(Stamp stamp, @Nullable String altered) {}
}
