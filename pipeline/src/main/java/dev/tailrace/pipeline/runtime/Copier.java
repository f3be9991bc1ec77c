package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.transform.Planner;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Copies tables under one snapshot. Several threads may step it at once. Each decodes a range and
 * writes it to the sinks itself, so a slow sink holds the read back and no batch waits in a queue.
 */
final class Copier implements Step, AutoCloseable {
  private final Source source;
  private final BatchLimits limits;
  private final Budget budget;
  private final Planner planner;
  private final Consumer<Event> events;
  // The ranges of one snapshot at most.
  private final Mailbox<Runnable> tasks = new Mailbox<>();
  private final AtomicInteger tablesLeft = new AtomicInteger();
  private final AtomicReference<@Nullable Snapshot> snapshot = new AtomicReference<>();

  Copier(
      Source source, BatchLimits limits, Budget budget, Planner planner, Consumer<Event> events) {
    this.source = source;
    this.limits = limits;
    this.budget = budget;
    this.planner = planner;
    this.events = events;
  }

  /** Not to be called again before {@link Event.SnapshotClosed}. */
  void submit(Map<TableId, List<CopyTarget>> tables, Function<Set<TableId>, Snapshot> maker) {
    tasks.add(() -> begin(tables, maker));
  }

  @Override
  public boolean step() {
    Runnable task = tasks.poll();
    if (task != null) {
      task.run();
    }
    return task != null;
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    tasks.await(most);
  }

  private void begin(
      Map<TableId, List<CopyTarget>> tables, Function<Set<TableId>, Snapshot> maker) {
    tablesLeft.set(tables.size());
    Snapshot opened;
    try {
      opened = maker.apply(tables.keySet());
    } catch (RuntimeException e) {
      tables.values().forEach(targets -> abandon(targets, e));
      return;
    }
    snapshot.set(opened);
    tables.forEach(
        (table, targets) -> {
          try {
            Snapshot.Plan plan = opened.plan(table);
            TableCopy copy =
                new TableCopy(
                    plan.shape(),
                    opened.commit().position(),
                    targets,
                    new AtomicInteger(plan.ranges().size()));
            each(
                targets, target -> target.begin(plan, opened.commit(), source, budget.allocator()));
            plan.ranges().forEach(range -> tasks.add(() -> read(copy, range)));
          } catch (RuntimeException e) {
            abandon(targets, e);
          }
        });
  }

  private record TableCopy(
      Shape shape, Position position, List<CopyTarget> targets, AtomicInteger rangesLeft) {
    boolean wanted() {
      return targets.stream().anyMatch(target -> !target.cancelled());
    }
  }

  private void read(TableCopy copy, Range range) {
    try (RangeWriters writers =
            new RangeWriters(
                planner.transform(copy.shape()), budget.allocator(), copy.targets(), this::fail);
        Inlet inlet = new Inlet(limits, budget.pool(), writers)) {
      if (copy.wanted()) {
        // Asked for here, so that a range with no rows is drained too.
        inlet.writer(copy.shape().table(), range.part(), copy.shape().input());
        if (copy.targets().stream().anyMatch(CopyTarget::getsRows)) {
          source.read(range, inlet);
        }
        inlet.drain(copy.position());
      }
    } catch (RuntimeException e) {
      copy.targets().forEach(target -> fail(target, e));
    }
    if (copy.rangesLeft().decrementAndGet() == 0) {
      complete(copy);
    }
  }

  private void complete(TableCopy copy) {
    try {
      // A snapshot does not shield a read from schema changes made after it.
      if (copy.wanted()
          && !source.describe(copy.shape().table()).equals(Optional.of(copy.shape()))) {
        throw new Fault.Stale("its shape changed during its last copy");
      }
    } catch (RuntimeException e) {
      copy.targets().forEach(target -> fail(target, e));
    }
    each(copy.targets(), CopyTarget::prepare);
    for (CopyTarget target : copy.targets()) {
      if (target.cancelled()) {
        target.discard();
      } else {
        events.accept(new Event.Copied(target));
      }
    }
    tableEnded();
  }

  private void each(List<CopyTarget> targets, Consumer<CopyTarget> work) {
    for (CopyTarget target : targets) {
      try {
        if (!target.cancelled()) {
          work.accept(target);
        }
      } catch (RuntimeException e) {
        fail(target, e);
      }
    }
  }

  private void abandon(List<CopyTarget> targets, RuntimeException error) {
    targets.forEach(target -> fail(target, error));
    tableEnded();
  }

  private void fail(CopyTarget target, RuntimeException error) {
    if (!target.cancelled()) {
      // In this order, so that the first error is heard before any that the cancelling causes.
      events.accept(new Event.CopyFailed(target, error));
      target.cancel();
    }
  }

  private void tableEnded() {
    if (tablesLeft.decrementAndGet() == 0) {
      close();
      events.accept(new Event.SnapshotClosed());
    }
  }

  @Override
  public void close() {
    Snapshot open = snapshot.getAndSet(null);
    if (open != null) {
      open.close();
    }
  }
}
