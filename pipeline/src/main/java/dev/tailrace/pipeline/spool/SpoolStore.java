package dev.tailrace.pipeline.spool;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.buffer.Execution;
import java.util.Collection;
import java.util.List;
import java.util.Optional;

/**
 * The disk under a {@link Spool}: states that are runs of segments, and one manifest. Nothing
 * outlasts a power cut but what {@link #sync} has covered. One thread uses it.
 */
public interface SpoolStore extends AutoCloseable {
  /**
   * The last manifest that was synced, if any. Comes before all else but {@link #bytes}.
   *
   * @throws DamagedBatchException if the store is there, and cannot be read
   */
  Optional<String> open();

  /** Returns an id above all earlier ones. */
  long newState();

  /** Those that were not dropped. */
  List<Long> states();

  /** See {@link Execution#write}. */
  int write(long state, long at, Batch batch);

  /** See {@link Execution#read(long, long)}. */
  Execution.Segment read(long state, long at);

  void truncate(long state, long length);

  void drop(long state);

  /** Makes the states durable, and then the manifest. */
  void sync(Collection<Long> states, String manifest);

  /** How many more bytes the disk can spare. */
  long room();

  /** What the store takes up. It needs no lock, and changes nothing. */
  long bytes();

  /** Deletes everything. */
  void clear();

  @Override
  void close();
}
