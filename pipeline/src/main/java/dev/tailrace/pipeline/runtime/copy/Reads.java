package dev.tailrace.pipeline.runtime.copy;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.Signal;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.config.Rate;
import dev.tailrace.pipeline.contract.ExactSnapshots;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.SchemaHistory;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Slice;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.runtime.step.Budget;
import dev.tailrace.pipeline.runtime.step.TaskPool;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.pipeline.transform.RowTest;
import dev.tailrace.pipeline.transform.Transform;
import dev.tailrace.pipeline.verify.Rows;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * How the copy pool reads ranges of the source and parts of a sink, and where it buffers. Any
 * thread may use it.
 */
public final class Reads {
  private static final Logger LOG = LoggerFactory.getLogger(Reads.class);
  // Each waits a few seconds for the lock.
  private static final int MOST_TRIES = 300;

  public final Planner planner;
  public final Source source;
  public final SchemaHistory schemas;
  public final TaskPool pool = new TaskPool();
  public final Readings readings;
  private final Budget budget;
  private final BatchLimits limits;
  private final @Nullable Throttle throttle;
  private final Path buffers;
  private final List<Execution> executions = new ArrayList<>();
  private final LongAdder rowsRead = new LongAdder();
  private final LongAdder batches = new LongAdder();
  private boolean swept;

  public Reads(
      Source source,
      Planner planner,
      Budget budget,
      BatchLimits batch,
      @Nullable Rate maxRate,
      Path stateDir) {
    this.source = source;
    this.schemas = source.schemaHistory().orElse(SchemaHistory.NONE);
    this.budget = budget;
    this.planner = planner;
    this.limits = budget.fit(batch);
    this.throttle = maxRate == null ? null : new Throttle(maxRate);
    this.buffers = stateDir.resolve("buffers");
    this.readings = new Readings(stateDir.resolve("refreshed"), this);
  }

  public long rows() {
    return rowsRead.sum();
  }

  /** How many have been read, from the source or a sink, other than by {@link #copy}. */
  public long batches() {
    return batches.sum();
  }

  /** See {@link Budget#exhausted}. */
  public boolean isBudgetSpent() {
    return budget.exhausted();
  }

  public BufferAllocator allocator() {
    return budget.allocator();
  }

  /**
   * Only the process that holds the state folder gets here, so what the first call finds was left
   * by a crash.
   */
  public synchronized Execution execution() {
    if (!swept) {
      FileUtils.deleteQuietly(buffers.toFile());
    }
    swept = true;
    Execution execution = Execution.start(buffers, source::position, allocator());
    executions.removeIf(Execution::isClosed);
    executions.add(execution);
    return execution;
  }

  /** Removes the buffers of work that was broken off. */
  public synchronized void close() {
    executions.forEach(Execution::remove);
    readings.close();
  }

  /** See {@link Snapshot#prepare}. Its rows count as those of any other read. */
  public void prepare(Snapshot snapshot, TableId table, boolean anew) {
    snapshot.prepare(
        table,
        anew,
        (rows, bytes) -> {
          if (throttle != null) {
            throttle.await(rows, bytes);
          }
          batches.increment();
        });
  }

  Builder builder(TableId table, TableSchema schema, Receiver receiver) {
    return new Builder(table, new Part(0), schema, limits, budget.pool(), receiver);
  }

  /** Reads a range as the sinks get it. */
  public void read(Shape shape, Range range, Supplier<Rows.Pass> passes) {
    read(shape, range.part(), inlet -> source.read(range, inlet), passes);
  }

  /**
   * The same for any way of reading it. Returns how many rows the source gave, before any filter.
   */
  public long read(Shape shape, Part part, Consumer<Inlet> reader, Supplier<Rows.Pass> passes) {
    return read(shape, part, reader, passes, batches::increment);
  }

  /** The same for a copy, which keeps its own count of progress. */
  void copy(Shape shape, Part part, Consumer<Inlet> reader, Supplier<Rows.Pass> passes) {
    read(shape, part, reader, passes, () -> {});
  }

  private long read(
      Shape shape, Part part, Consumer<Inlet> reader, Supplier<Rows.Pass> passes, Runnable taken) {
    return givingWay(
        shape.table() + ", " + part, () -> readOnce(shape, part, reader, passes.get(), taken));
  }

  /** One that does not start over. Returns how many rows the source gave. */
  long readOnce(Shape shape, Range range, Rows.Pass pass) {
    return readOnce(
        shape, range.part(), inlet -> source.read(range, inlet), pass, batches::increment);
  }

  private long readOnce(
      Shape shape, Part part, Consumer<Inlet> reader, Rows.Pass pass, Runnable taken) {
    AtomicLong rows = new AtomicLong();
    try (pass;
        Inlet inlet =
            new Inlet(
                throttle == null ? limits : throttle.fit(limits),
                budget.pool(),
                receiver(shape, pass, rows, taken))) {
      // Asked for here, so that a range with no rows is drained too.
      inlet.writer(shape.table(), part, shape.input());
      reader.accept(inlet);
      inlet.drain(null);
      return rows.get();
    }
  }

  /** A read that has given way to another session starts over. */
  public static <T> T givingWay(String what, Supplier<T> read) {
    for (int tries = 1; ; tries++) {
      try {
        return read.get();
      } catch (Fault.Conflict e) {
        if (tries == MOST_TRIES) {
          throw new Fault.Transient(String.valueOf(e.getMessage()), e);
        }
        if (tries == 1) {
          LOG.info("{}: {}; it will be read again", what, e.getMessage());
        }
      }
    }
  }

  private Receiver receiver(Shape shape, Rows.Pass pass, AtomicLong rows, Runnable taken) {
    Transform transform = planner.transform(shape);
    return batch -> {
      if (batch.signal() instanceof Signal.Drained drained) {
        if (drained.rows() != rows.get()) {
          throw new Fault.Transient(
              "%s, %s: %d rows were read, but the sink wrote %d"
                  .formatted(batch.table(), batch.origin().part(), drained.rows(), rows.get()));
        }
        pass.end();
      } else {
        if (throttle != null) {
          throttle.await(batch.rows(), batch.logicalBytes());
        }
        try (Batch transformed = transform.apply(batch, allocator())) {
          pass.take(transformed);
        }
        rows.addAndGet(batch.rows());
        rowsRead.add(batch.rows());
        taken.run();
      }
      batch.close();
    };
  }

  /** Reads a part of a mirror. */
  public void scan(
      TableStore.Scan scan, int part, IntPredicate columns, Supplier<Rows.Pass> passes) {
    Shape shape = scan.stamp().shape();
    try (Rows.Pass pass = passes.get();
        Builder out =
            builder(
                shape.table(),
                shape.schema(),
                batch -> {
                  pass.take(batch);
                  batch.close();
                  batches.increment();
                })) {
      scan.read(part, columns, out);
      out.flush();
      pass.end();
    }
  }

  /** A mirror's rows. */
  public Rows rows(TableStore.Scan scan) {
    return new Rows() {
      @Override
      public int parts() {
        return scan.parts();
      }

      @Override
      public void read(int part, Supplier<Pass> passes) {
        scan(scan, part, column -> true, passes);
      }
    };
  }

  /** A pass that gets only some of each batch's rows. */
  public Supplier<Rows.Pass> filtered(
      Function<Batch, IntPredicate> chooser, Supplier<Rows.Pass> passes) {
    return () -> {
      Rows.Pass pass = passes.get();
      return new Rows.Pass() {
        @Override
        public void take(Batch batch) {
          try (Batch chosen = batch.view().filter(chooser.apply(batch)).flatten(allocator())) {
            pass.take(chosen);
          }
        }

        @Override
        public void end() {
          pass.end();
        }

        @Override
        public void close() {
          pass.close();
        }
      };
    };
  }

  /** Chooses the rows of a region, which is over the sinks' columns. */
  public static Function<Batch, IntPredicate> within(Region region) {
    return batch -> {
      RowTest test = RowTest.of(batch.schema(), region);
      return row -> test.passes(batch.columns(), row);
    };
  }

  /**
   * Whether a table has gained or lost partitions. A snapshot does not shield a read from schema
   * changes made after it, so this throws {@link Fault.Stale} after any other.
   */
  public boolean partitionsChanged(Shape shape) {
    Shape now = describe(shape);
    return !(shape.refreshed() ? shape.equals(now) : schemas.copiesAlike(shape, now))
        && changedPartitions(shape, now).parts() != null;
  }

  /** A table now, under the rules of an earlier version. */
  private Shape describe(Shape earlier) {
    Shape now = source.describe(earlier.table()).orElseThrow(Reads::changed);
    return now.forSinks()
        .filter(
            own ->
                own.schema().equals(earlier.schema())
                    && Objects.equals(own.mapping(), earlier.mapping()))
        .findFirst()
        .orElse(now);
  }

  /**
   * For ranges that read their partitions one by one, and so are good whatever others came or went.
   */
  public void requireSameColumns(Shape shape) {
    var unused = partitionsChanged(shape);
  }

  public void requireUnchanged(Shape shape) {
    if (partitionsChanged(shape)) {
      throw changed();
    }
  }

  /** Whether a range's own partition has gone, or is among those that a reload will read. */
  boolean isPartitionReplaced(Shape shape, Range range) {
    Shape now = describe(shape);
    return source
        .partitioning()
        .flatMap(
            parts ->
                parts
                    .changed(shape, now)
                    .filter(
                        slice ->
                            !parts.has(now, range)
                                || requireNonNull(slice.parts()).contains(parts.of(range))))
        .isPresent();
  }

  Slice changedPartitions(Shape earlier, Shape later) {
    return source
        .partitioning()
        .filter(any -> !earlier.refreshed())
        .flatMap(parts -> parts.changed(earlier, later))
        .orElseThrow(Reads::changed);
  }

  private static Fault changed() {
    return new Fault.Stale("its definition changed while it was read");
  }

  /** See {@link ExactSnapshots#locksWriters}. */
  public boolean locksWriters(Shape shape) {
    return source.exactSnapshots().filter(exact -> exact.locksWriters(shape)).isPresent();
  }

  /** About how many bytes a copy of the slice reads, or 0 if that is unknown. */
  public long size(Shape shape, Slice slice) {
    return source.exactSnapshots().map(exact -> exact.size(shape, slice)).orElse(0L);
  }
}
