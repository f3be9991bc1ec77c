package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.function.LongFunction;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ForeignAllocation;
import org.apache.arrow.memory.util.MemoryUtil;

/**
 * Keeps the memory of released batches for later ones of the same schema, so that a steady stream
 * allocates next to nothing. Any thread may use it.
 *
 * <p>It recycles memory, never objects. Each loan is a new Arrow buffer with a reference count of
 * its own, and the memory comes back only when that reaches zero. So a late or repeated release
 * fails on the old buffer and cannot reach the next loan. The allocator counts what is on loan, and
 * not what lies idle.
 */
public final class BatchPool implements AutoCloseable {
  /** What released memory is filled with when assertions are on, as they are in tests. */
  static final byte POISON = (byte) 0xDB;

  private static final boolean POISONS = BatchPool.class.desiredAssertionStatus();

  private record Block(long address, long size) {}

  private final BufferAllocator allocator;
  private final long maxIdleBytes;
  private final long maxBufferBytes;
  // Only shelves with idle memory, the least recently used first. They go by their schemas' hashes,
  // since comparing schemas for each buffer is slow, and any memory will do.
  private final Map<Integer, Map<Integer, PriorityQueue<Block>>> idle =
      new LinkedHashMap<>(16, 0.75f, true);
  private long idleBytes;
  private long freshBytes;
  private boolean closed;

  /**
   * Starts empty.
   *
   * @param maxIdleBytes past this, the memory of the schema that was used longest ago is freed
   * @param maxBufferBytes a larger buffer is freed when it is released
   */
  public BatchPool(BufferAllocator allocator, long maxIdleBytes, long maxBufferBytes) {
    this.allocator = allocator;
    this.maxIdleBytes = maxIdleBytes;
    this.maxBufferBytes = Math.min(maxBufferBytes, maxIdleBytes);
  }

  /** A pool that keeps nothing, and so need not be closed. */
  public static BatchPool none(BufferAllocator allocator) {
    return new BatchPool(allocator, 0, 0);
  }

  /**
   * Allocates ahead of time for a number of batches that are in use at once.
   *
   * @param valueBytes the average length of a string or bytes cell
   */
  public void prewarm(TableSchema schema, int batches, int rows, int valueBytes) {
    List<ColumnBuffer> buffers = new ArrayList<>();
    for (int i = 0; i < batches; i++) {
      buffers.addAll(List.of(ColumnBuffer.of(schema, this)));
    }
    try {
      buffers.forEach(buffer -> buffer.expect(rows, valueBytes));
    } finally {
      buffers.forEach(ColumnBuffer::discard);
    }
  }

  public synchronized long idleBytes() {
    return idleBytes;
  }

  /** All bytes that had to be allocated so far, because no idle buffer would do. */
  public synchronized long freshBytes() {
    return freshBytes;
  }

  Shelf shelf(List<ColumnSpec> columns) {
    return new Shelf(columns);
  }

  /** Numbers a schema's buffers, so that each gets memory back that the same one had before. */
  final class Shelf {
    private final Integer schema;
    private int slots;

    private Shelf(List<ColumnSpec> columns) {
      this.schema = columns.hashCode();
    }

    BufferAllocator allocator() {
      return allocator;
    }

    /** The next buffer's source of memory, which gives at least the bytes that it is asked for. */
    LongFunction<ArrowBuf> nextSlot() {
      int slot = slots++;
      return bytes -> {
        Block block = take(schema, slot, (bytes + 63) & ~63L);
        return allocator.wrapForeignAllocation(
            new ForeignAllocation(block.size(), block.address()) {
              @Override
              protected void release0() {
                if (POISONS) {
                  MemoryUtil.setMemory(block.address(), block.size(), POISON);
                }
                giveBack(schema, slot, block);
              }
            });
      };
    }
  }

  private synchronized Block take(Integer schema, int slot, long bytes) {
    Map<Integer, PriorityQueue<Block>> shelf = idle.get(schema);
    PriorityQueue<Block> blocks = shelf == null ? null : shelf.get(slot);
    Block largest = blocks == null ? null : blocks.poll();
    if (shelf != null && blocks != null && largest != null) {
      idleBytes -= largest.size();
      if (blocks.isEmpty()) {
        shelf.remove(slot);
      }
      if (shelf.isEmpty()) {
        idle.remove(schema);
      }
      if (largest.size() >= bytes) {
        return largest;
      }
      MemoryUtil.freeMemory(largest.address());
    }
    freshBytes += bytes;
    return new Block(MemoryUtil.allocateMemory(bytes), bytes);
  }

  private synchronized void giveBack(Integer schema, int slot, Block block) {
    if (closed || block.size() > maxBufferBytes) {
      MemoryUtil.freeMemory(block.address());
      return;
    }
    idle.computeIfAbsent(schema, key -> new HashMap<>())
        .computeIfAbsent(
            slot, key -> new PriorityQueue<>(Comparator.comparingLong(Block::size).reversed()))
        .add(block);
    idleBytes += block.size();
    shrinkTo(maxIdleBytes);
  }

  private void shrinkTo(long bytes) {
    while (idleBytes > bytes) {
      Integer oldest = idle.keySet().iterator().next();
      for (PriorityQueue<Block> blocks : requireNonNull(idle.remove(oldest)).values()) {
        for (Block block : blocks) {
          idleBytes -= block.size();
          MemoryUtil.freeMemory(block.address());
        }
      }
    }
  }

  /** Frees the idle memory. What is on loan is freed when it is released. */
  @Override
  public synchronized void close() {
    closed = true;
    shrinkTo(0);
  }
}
