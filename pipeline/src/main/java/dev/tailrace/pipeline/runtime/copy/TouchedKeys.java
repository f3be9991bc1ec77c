package dev.tailrace.pipeline.runtime.copy;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.keys.KeyTable;
import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.buffer.Sort;
import dev.tailrace.pipeline.contract.ExactSnapshot;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.verify.Rows;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Makes ranges that were read under several snapshots the table at the last. The keys that the log
 * shows as touched since the first are taken out of the copy, and read again.
 */
final class TouchedKeys implements AutoCloseable {
  private final ExactSnapshot snapshot;

  private final Reads reads;
  private final Sort distinct = Sort.distinct();
  private final List<Long> states = new ArrayList<>();
  private @Nullable Execution execution;

  TouchedKeys(ExactSnapshot snapshot, Reads reads) {
    this.snapshot = snapshot;

    this.reads = reads;
  }

  /** Takes changes that have {@link Shape#keysOnly only the key}. The caller keeps the batch. */
  void take(Batch batch) {

    execution = execution != null ? execution : reads.execution();
    try (Builder out =
        Builder.unbounded(batch.table(), new Part(0), batch.schema(), reads.allocator())) {
      for (int row = 0; row < batch.rows(); row++) {
        if (requireNonNull(batch.changes()).hasBefore(row)) {
          out.writeCells(batch.before(), row);
          out.endRow();
        }
        out.writeCells(batch.columns(), row);
        out.endRow();
      }
      try (Batch touched = out.take()) {
        states.add(distinct.process(touched, execution));
      }
    }
  }

  /** Returns whether there were any. */
  boolean readAgain(List<CopyTarget> targets, BiConsumer<CopyTarget, RuntimeException> failures) {
    Execution store = execution;
    if (store == null) {
      return false;
    }
    long unit = distinct.combine(states, store).get(0);
    CopyTarget.byShape(targets)
        .forEach((shape, alike) -> readAgain(shape, alike, failures, unit, store));
    return true;
  }

  private void readAgain(
      Shape shape,
      List<CopyTarget> targets,
      BiConsumer<CopyTarget, RuntimeException> failures,
      long unit,
      Execution store) {
    for (CopyTarget target : targets) {
      try {
        if (!target.cancelled()) {
          target.remove(removals(shape, distinct.finalizeUnit(unit, store)));
        }
      } catch (RuntimeException e) {
        failures.accept(target, e);
      }
    }
    // The keys are in small pieces, of which many make one file.
    try (Rows.Pass writers = RangeWriters.into(targets, failures).get()) {
      distinct
          .finalizeUnit(unit, store)
          .forEachRemaining(
              piece -> {
                try (piece) {
                  readAgain(shape, piece, store, writers);
                }
              });
      writers.end();
    }
  }

  /** By way of a state, since a read that gives way to another session starts over. */
  private void readAgain(Shape shape, Batch piece, Execution store, Rows.Pass writers) {
    KeyTable wanted = new KeyTable();
    int[] key = shape.schema().identity();
    try (Batch window = removal(shape, piece)) {
      IntStream.range(0, window.rows())
          .forEach(
              row -> {
                var unused = wanted.numberOfRow(window.columns(), key, row);
              });
    }
    AtomicLong state = new AtomicLong();
    // The server may take other keys for equal, as in a collation that ignores case.
    reads.read(
        shape,
        snapshot.byKeys(shape, piece),
        reads.filtered(
            batch -> row -> wanted.hasRow(batch.columns(), key, row),
            () -> {
              state.set(store.newState());
              return batch -> store.append(state.get(), batch);
            }));
    store
        .read(state.get())
        .forEachRemaining(
            rows -> {
              try (rows) {
                writers.take(rows);
              }
            });
    store.drop(state.get());
  }

  private Iterator<Batch> removals(Shape shape, Iterator<Batch> pieces) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return pieces.hasNext();
      }

      @Override
      public Batch next() {
        try (Batch piece = pieces.next()) {
          return removal(shape, piece);
        }
      }
    };
  }

  /** A window that removes some keys, as the sinks have them. */
  private Batch removal(Shape shape, Batch touched) {
    int[] places =
        IntStream.range(0, shape.input().size()).map(shape.input().key()::indexOf).toArray();
    try (Builder out =
        Builder.unbounded(shape.table(), Part.STREAM, shape.input(), reads.allocator())) {
      for (int row = 0; row < touched.rows(); row++) {
        for (int place : places) {
          if (place < 0) {
            out.writeNull();
          } else {
            out.writeCell(touched.column(place), row);
          }
        }
        out.endRow(Operation.DELETE_IF_PRESENT, snapshot.commit(), row);
      }
      try (Batch window = out.take()) {
        return reads.planner.transform(shape.unfiltered()).apply(window, reads.allocator());
      }
    }
  }

  @Override
  public void close() {
    Optional.ofNullable(execution).ifPresent(Execution::remove);
  }
}
