package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.Signal;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.fold.Fold;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * One mirror's uncommitted changes: a window in memory, and the windows that its writer has taken.
 */
final class OpenTable {
  private final Sink sink;
  private final Stamp stamp;
  private final BufferAllocator allocator;
  private final List<Batch> window = new ArrayList<>();
  private long windowCost;
  private @Nullable TableWriter writer;
  private boolean truncated;
  private long rows;

  OpenTable(Sink sink, Stamp stamp, BufferAllocator allocator) {
    this.sink = sink;
    this.stamp = stamp;
    this.allocator = allocator;
    this.rows = stamp.rows();
  }

  long windowCost() {
    return windowCost;
  }

  /** The caller keeps its reference to the batch. */
  void add(Batch batch) {
    if (batch.signal() instanceof Signal.Truncate) {
      releaseWindow();
      writer().apply(batch).check(batch);
      truncated = true;
      rows = 0;
    } else {
      window.add(batch.retain());
      windowCost += Budget.windowCost(batch);
    }
  }

  /** Folds the window and hands it to the writer, which puts it on disk without committing. */
  void spill() {
    if (window.isEmpty()) {
      return;
    }
    try (Batch folded = Fold.of(window, allocator)) {
      releaseWindow();
      Changes changes = folded.changes();
      if (changes != null) {
        writer().apply(folded).check(folded);
        rows += changes.count(Operation.INSERT) - changes.count(Operation.DELETE);
      }
    }
  }

  /** The commit that brings the table to a barrier; none if its changes cancel out. */
  Optional<TableCommit> finish(Position barrier) {
    spill();
    if (writer == null) {
      return Optional.empty();
    }
    TableCommit.Step apply = new TableCommit.Apply(writer.finish());
    writer = null;
    return Optional.of(
        new TableCommit(
            stamp,
            Stamp.of(barrier, stamp.shape(), rows),
            truncated ? List.of(new TableCommit.Truncate(), apply) : List.of(apply)));
  }

  void abort() {
    releaseWindow();
    if (writer != null) {
      writer.abort();
    }
    writer = null;
  }

  private TableWriter writer() {
    if (writer == null) {
      writer = sink.writer(stamp.shape(), Part.STREAM);
    }
    return writer;
  }

  private void releaseWindow() {
    window.forEach(Batch::close);
    window.clear();
    windowCost = 0;
  }
}
