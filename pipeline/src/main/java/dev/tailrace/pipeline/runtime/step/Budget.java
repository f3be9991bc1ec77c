package dev.tailrace.pipeline.runtime.step;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.Changes;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.arrow.memory.AllocationListener;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/**
 * The one budget in bytes that a pipeline's batches share. Among several pipelines it grows and
 * shrinks; see {@link SharedMemory}.
 *
 * <p>The stream stops reading at 5/8. Of that, windows that wait to be folded hold at most 2/8, so
 * the sinks can always bring it lower. The other 3/8 are the writers' reserve: 2/8 for folded
 * windows, and 1/8 for what they buffer. Nothing refuses an allocation, so one oversized row
 * overdraws. On top, the pool keeps up to 1/8 of idle memory.
 */
public final class Budget implements AutoCloseable {
  // Heap that Arrow does not count: a column's vector objects, and a run with its commit and
  // position.
  private static final int COLUMN_OVERHEAD = 1024;
  private static final int RUN_OVERHEAD = 128;
  // The fold's arrays and key table.
  private static final int FOLD_ROW_OVERHEAD = 64;

  private final SharedMemory memory;
  private final long usual;
  // Arrow's own rounding, to a power of two, would waste a quarter of the budget on average.
  private final BufferAllocator allocator =
      new RootAllocator(AllocationListener.NOOP, Long.MAX_VALUE, size -> (size + 63) & ~63L);
  private final BatchPool pool;
  private final AtomicLong queuedOverhead = new AtomicLong();

  public Budget(long limit) {
    this(new SharedMemory(limit, 1));
  }

  public Budget(SharedMemory memory) {
    this.memory = memory;
    this.usual = memory.usual();
    this.pool = new BatchPool(allocator, memory.equalPart() / 8, usual / 16);
    memory.add(this);
  }

  public BufferAllocator allocator() {
    return allocator;
  }

  public BatchPool pool() {
    return pool;
  }

  /** What each of this many writers may buffer. */
  public long writerBytes(int writers) {
    return usual / 8 / writers;
  }

  public long windowBytes(int sinks) {
    return memory.of(this) / 4 / sinks;
  }

  /** The user's limits, tightened so that one batch never takes more than a small share. */
  public BatchLimits fit(BatchLimits wanted) {
    long most = usual / 16;
    return new BatchLimits(
        wanted.maxRows(), wanted.maxBytes() == 0 ? most : Math.min(wanted.maxBytes(), most));
  }

  public boolean exhausted() {
    return used() > memory.of(this) / 8 * 5;
  }

  long used() {
    return allocator.getAllocatedMemory() + queuedOverhead.get();
  }

  public void queued(Batch batch) {
    queuedOverhead.addAndGet(overhead(batch));
  }

  public void dequeued(Batch batch) {
    queuedOverhead.addAndGet(-overhead(batch));
  }

  public static long windowCost(Batch batch) {
    return batch.retainedBytes() + overhead(batch) + (long) batch.rows() * FOLD_ROW_OVERHEAD;
  }

  private static long overhead(Batch batch) {
    Changes changes = batch.changes();
    return (batch.schema().size() + 1L) * COLUMN_OVERHEAD
        + (changes == null ? 0 : (long) changes.runs() * RUN_OVERHEAD);
  }

  /** Throws if any batch was not released. */
  @Override
  public void close() {
    memory.remove(this);
    pool.close();
    allocator.close();
  }
}
