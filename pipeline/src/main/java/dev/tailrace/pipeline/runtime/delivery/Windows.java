package dev.tailrace.pipeline.runtime.delivery;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.fold.Fold;
import dev.tailrace.pipeline.runtime.step.Budget;
import dev.tailrace.pipeline.runtime.step.Step;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Gathers one sink's batches into windows, and gives its worker each as one batch: folded for a
 * mirror, as versions for one with history, and whole for a changelog. It is a step of its own, so
 * that it goes on during a commit. Every other order passes through in its place.
 */
final class Windows implements Step, AutoCloseable {
  // A stream's first windows are smaller, so that the sink gets to work while the next is read.
  private static final int FIRST_DIVISOR = 8;

  private static final class Window {
    final Shape shape;
    final List<Batch> batches = new ArrayList<>();
    long cost;

    Window(Shape shape) {
      this.shape = shape;
    }
  }

  private final Destination sink;
  private final Budget budget;
  private final int sinks;
  private final SinkWorker worker;
  private final Orders inbox;
  private final Fold fold;
  private final Map<TableId, Window> windows = new LinkedHashMap<>();
  // The merged tables whose first update or delete the worker has been told of.
  private final Set<TableId> announced = new HashSet<>();
  private long cost;
  private int divisor = FIRST_DIVISOR;

  Windows(Destination sink, Budget budget, int sinks, SinkWorker worker) {
    this.sink = sink;
    this.budget = budget;
    this.sinks = sinks;
    this.worker = worker;
    this.inbox = new Orders(budget);
    this.fold = new Fold(budget.allocator());
  }

  /** Any thread may call this. */
  void send(SinkOrder order) {
    inbox.add(order);
  }

  /** Any thread may ask. */
  boolean anyWaits() {
    return !inbox.isEmpty();
  }

  /** Frees the batches that wait, and has all uncommitted changes thrown away. */
  void shed() {
    inbox.shed(new SinkOrder.Shed());
  }

  @Override
  public boolean step() {
    // The budget may have shrunk, and then no batch comes until some are passed on.
    return inbox.next(this::take) || passLargest();
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    inbox.await(most);
  }

  /** Nothing tells it that the budget has shrunk. */
  @Override
  public Duration longestIdle() {
    return cost > 0 ? Duration.ofSeconds(1) : Step.super.longestIdle();
  }

  private void take(SinkOrder order) {
    if (order instanceof SinkOrder.Write write) {
      add(write.batch(), write.shape());
      return;
    }
    if (order instanceof SinkOrder.Commit commit) {
      commit.catchUps().forEach(catchUp -> pass(catchUp.table()));
      if (commit.barrier() != null) {
        List.copyOf(windows.keySet()).forEach(this::pass);
      }
    } else if (order instanceof SinkOrder.Detach detach) {
      drop(detach.table());
    } else if (order instanceof SinkOrder.Replay replay) {
      drop(replay.table());
    } else if (order instanceof SinkOrder.Attach attach) {
      divisor = FIRST_DIVISOR;
      List.copyOf(windows.keySet()).stream()
          .filter(table -> !attach.kept().contains(table))
          .forEach(this::drop);
    } else if (order instanceof SinkOrder.Shed) {
      List.copyOf(windows.keySet()).forEach(this::drop);
    }
    worker.send(order);
  }

  private void add(Batch batch, Shape shape) {
    TableId table = batch.table();
    Window open = windows.get(table);
    if (batch.signal() != null && sink.mode() == Mode.MIRROR && sink.history(table) == null) {
      drop(table);
    } else if (open != null && (batch.signal() != null || !open.shape.equals(shape))) {
      pass(table);
    }
    if (batch.signal() != null) {
      worker.send(new SinkOrder.Write(batch.retain(), shape));
      return;
    }
    if (sink.merges(table)
        && !announced.contains(sink.into(table))
        && requireNonNull(batch.changes()).count(Operation::needsRow) > 0) {
      announced.add(sink.into(table));
      worker.send(new SinkOrder.Expect(table));
    }
    guard(
        table,
        () -> {
          Batch held = batch.hold(budget.allocator());
          Window window = windows.computeIfAbsent(table, key -> new Window(shape));
          long more = Budget.windowCost(held);
          window.batches.add(held);
          window.cost += more;
          cost += more;
        });
    var unused = passLargest();
  }

  /** Until the rest are within their share. Returns whether there were any. */
  private boolean passLargest() {
    long before = cost;
    while (cost > 0 && cost > budget.windowBytes(sinks) / divisor) {
      divisor = Math.max(1, divisor / 2);
      pass(
          Collections.max(windows.values(), Comparator.comparingLong(window -> window.cost))
              .shape
              .table());
    }
    return cost < before;
  }

  private void pass(TableId table) {
    Window window = windows.get(table);
    if (window != null) {
      guard(
          table,
          () ->
              worker.send(
                  new SinkOrder.Write(
                      sink.window(window.batches, window.shape, fold, budget.allocator()),
                      window.shape)));
      drop(table);
    }
  }

  /** The worker hears of an error before any later commit. */
  private void guard(TableId table, Runnable work) {
    try {
      work.run();
    } catch (Fault | DamagedBatchException e) {
      worker.send(new SinkOrder.Fail(table, e));
    }
  }

  private void drop(TableId table) {
    Window window = windows.remove(table);
    if (window != null) {
      window.batches.forEach(Batch::close);
      cost -= window.cost;
    }
  }

  /** No thread may be in {@link #step}. */
  @Override
  public void close() {
    shed();
    List.copyOf(windows.keySet()).forEach(this::drop);
  }
}
