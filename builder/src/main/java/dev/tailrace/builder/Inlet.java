package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Where a source writes: one {@link RowWriter} for each table and part, and the marks between
 * transactions. One thread uses it.
 */
public final class Inlet implements AutoCloseable {
  private record Key(TableId table, Part part) {}

  private final BatchLimits limits;
  private final BatchPool pool;
  private final Receiver receiver;
  private final Map<Key, Builder> builders = new LinkedHashMap<>();
  private boolean barrierDue;
  private final List<Position> barrierTargets = new ArrayList<>();
  private long barriers;

  public Inlet(BatchLimits limits, BatchPool pool, Receiver receiver) {
    this.limits = limits;
    this.pool = pool;
    this.receiver = receiver;
  }

  /** The writer of a part, the same at every call. The inlet owns it. */
  public RowWriter writer(TableId table, Part part, TableSchema schema) {
    return builders.computeIfAbsent(
        new Key(table, part), key -> new Builder(table, part, schema, limits, pool, receiver));
  }

  /** Sends a signal after the rows so far of a table whose stream has a writer. */
  public void signal(TableId table, Signal signal, Position at) {
    requireNonNull(builders.get(new Key(table, Part.STREAM))).signal(signal, at);
  }

  /**
   * Sends the rows of a table's stream and drops its writer, so that the next may have another
   * schema.
   */
  public void retire(TableId table) {
    Builder builder = builders.get(new Key(table, Part.STREAM));
    if (builder != null) {
      builder.flush();
      abandon(table);
    }
  }

  /** Drops the writer of a table's stream, with its unsent rows and any half-written one. */
  public void abandon(TableId table) {
    Builder builder = builders.remove(new Key(table, Part.STREAM));
    if (builder != null) {
      builder.close();
    }
  }

  /**
   * Marks that every transaction up to {@code position} was written whole. An idle source repeats
   * its last mark. This costs nothing unless a barrier is due.
   */
  public void endTransaction(Position position) {
    boolean reached = !barrierTargets.isEmpty() && barrierTargets.removeIf(position::covers);
    if (barrierDue || reached) {
      barrierDue = false;

      flush();
      receiver.send(
          Batch.control(
              new Origin(Origin.ALL_TABLES, Part.STREAM, barriers++, position, null),
              new Signal.Barrier()));
    }
  }

  /** Whether a mark at this position would send a barrier. */
  public boolean awaits(Position position) {
    for (int i = 0; i < barrierTargets.size(); i++) {
      if (position.covers(barrierTargets.get(i))) {
        return true;
      }
    }
    return barrierDue;
  }

  /** Has the next mark flush every builder and send a barrier. */
  public void requestBarrier() {
    barrierDue = true;
  }

  /** Has the first mark that covers {@code target} do so. */
  public void requestBarrierAt(Position target) {
    barrierTargets.add(target);
  }

  /** Has each builder cut a batch at the end of its next row. */
  public void requestFlush() {
    builders.values().forEach(Builder::requestFlush);
  }

  /** Whether any writer has rows that were not sent yet. */
  public boolean hasRows() {
    return builders.values().stream().anyMatch(Builder::hasRows);
  }

  public void flush() {
    builders.values().forEach(Builder::flush);
  }

  /** Ends every part. */
  public void drain(@Nullable Position last) {
    builders.values().forEach(builder -> builder.drain(last));
  }

  @Override
  public void close() {
    builders.values().forEach(Builder::close);
  }
}
