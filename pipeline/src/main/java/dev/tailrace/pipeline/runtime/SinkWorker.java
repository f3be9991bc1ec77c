package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Progress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Makes all of one sink's commits, in the order of its inbox. */
final class SinkWorker implements Step, AutoCloseable {
  private final String name;
  private final Sink sink;
  private final Budget budget;
  private final long windowLimit;
  private final Consumer<Event> events;
  // Batches are bounded by the budget, and other orders by the number of tables.
  private final Mailbox<Order> inbox = new Mailbox<>();
  private final Map<TableId, Stamp> stamps = new HashMap<>();
  private final Set<TableId> attached = new LinkedHashSet<>();
  private final Map<TableId, OpenTable> open = new LinkedHashMap<>();
  private long windowCost;
  private boolean failed;

  SinkWorker(String name, Sink sink, Budget budget, long windowLimit, Consumer<Event> events) {
    this.name = name;
    this.sink = sink;
    this.budget = budget;
    this.windowLimit = windowLimit;
    this.events = events;
  }

  /** Any thread may call this. */
  void send(Order order) {
    if (order instanceof Order.Write write) {
      budget.queued(write.batch());
    }
    inbox.add(order);
  }

  @Override
  public boolean step() {
    Order order = inbox.poll();
    if (order == null) {
      return false;
    }
    try {
      if (!failed || order instanceof Order.Open) {
        obey(order);
      } else if (order instanceof Order.Publish publish) {
        publish.copy().discard();
      }
    } catch (RuntimeException e) {
      failed = true;
      attach(Set.of());
      events.accept(new Event.SinkFailed(name, e));
    } finally {
      release(order);
    }
    return true;
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    inbox.await(most);
  }

  private void obey(Order order) {
    if (order instanceof Order.Write write) {
      write(write.batch());
    } else if (order instanceof Order.CommitAt commit) {
      commit(commit);
    } else if (order instanceof Order.Save save) {
      sink.store(save.progress().encode());
      events.accept(new Event.Saved(name, save.progress()));
    } else if (order instanceof Order.Publish publish) {
      publish(publish);
    } else if (order instanceof Order.Attach attach) {
      attach(attach.tables());
    } else if (order instanceof Order.Detach detach) {
      detach(detach.table());
    } else if (order instanceof Order.Load load) {
      load(null, load.tables());
    } else {
      failed = false;
      load(sink.open().map(Progress::decode).orElse(null), ((Order.Open) order).tables());
    }
  }

  private void load(@Nullable Progress progress, Set<TableId> wanted) {
    Set<TableId> tables = new TreeSet<>(wanted);
    if (progress != null) {
      progress.tables().forEach(entry -> tables.add(entry.table()));
    }
    Map<TableId, Optional<Sink.Stored>> found = new TreeMap<>();
    for (TableId table : tables) {
      Optional<Sink.Stored> stored = sink.stored(table);
      stamps.compute(table, (key, old) -> stored.map(Sink.Stored::stamp).orElse(null));
      found.put(table, stored);
    }
    events.accept(new Event.Loaded(name, progress, found));
  }

  private void attach(Set<TableId> tables) {
    List.copyOf(attached).forEach(this::detach);
    attached.addAll(tables);
  }

  private void detach(TableId table) {
    attached.remove(table);
    OpenTable changes = open.remove(table);
    if (changes != null) {
      windowCost -= changes.windowCost();
      changes.abort();
    }
  }

  private void write(Batch batch) {
    if (!attached.contains(batch.table())) {
      return;
    }
    open.computeIfAbsent(
        batch.table(),
        table -> new OpenTable(sink, requireNonNull(stamps.get(table)), budget.allocator()));
    on(batch.table(), table -> table.add(batch));
    while (windowCost > windowLimit) {
      on(
          Collections.max(
                  open.entrySet(), Comparator.comparingLong(entry -> entry.getValue().windowCost()))
              .getKey(),
          OpenTable::spill);
    }
  }

  /** Works on one table's changes, so that a fault of that table spares the others. */
  private void on(TableId table, Consumer<OpenTable> work) {
    OpenTable changes = requireNonNull(open.get(table));
    long before = changes.windowCost();
    try {
      try {
        work.accept(changes);
      } finally {
        windowCost += changes.windowCost() - before;
      }
    } catch (Fault e) {
      failTable(table, ofOneTable(e));
    }
  }

  private void failTable(TableId table, RuntimeException error) {
    detach(table);
    events.accept(new Event.TableFailed(new Mirror(name, table), error));
  }

  private void commit(Order.CommitAt order) {
    List<TableCommit> commits = new ArrayList<>();
    try {
      List.copyOf(open.keySet())
          .forEach(
              table ->
                  on(table, changes -> changes.finish(order.barrier()).ifPresent(commits::add)));
    } catch (RuntimeException e) {
      commits.forEach(commit -> sink.discard(commit.fragments()));
      throw e;
    }
    open.clear();
    Map<TableId, RuntimeException> errors = commit(commits);
    Map<TableId, Stamp> written = new HashMap<>();
    commits.stream()
        .filter(commit -> !errors.containsKey(commit.table()))
        .forEach(commit -> written.put(commit.table(), commit.next()));
    attached.removeAll(errors.keySet());
    events.accept(new Event.Committed(name, order, new LinkedHashSet<>(attached), written));
    errors.forEach((table, error) -> failTable(table, ofOneTable(error)));
  }

  private void publish(Order.Publish order) {
    TableId table = order.copy().mirror().table();
    TableCommit commit =
        new TableCommit(
            stamps.get(table),
            order.stamp(),
            List.of(new TableCommit.Replace(order.copy().fragments())));
    RuntimeException error = commit(List.of(commit)).get(table);
    events.accept(new Event.Published(order, error == null ? null : ofOneTable(error)));
  }

  /** Returns an error that concerns one table, and throws any other. */
  private static RuntimeException ofOneTable(RuntimeException error) {
    if (!ErrorPolicy.concernsTable(error)) {
      throw error;
    }
    return error;
  }

  /** Commits, and returns the errors of the tables that are not known to have gone through. */
  private Map<TableId, RuntimeException> commit(List<TableCommit> commits) {
    Map<TableId, RuntimeException> errors = new LinkedHashMap<>();
    List<Outcome> outcomes = commits.isEmpty() ? List.of() : sink.commit(commits);
    for (int i = 0; i < commits.size(); i++) {
      TableCommit commit = commits.get(i);
      if (outcomes.get(i) instanceof Outcome.Failed failure) {
        sink.discard(commit.fragments());
        errors.put(commit.table(), failure.cause());
      } else if (outcomes.get(i) instanceof Outcome.Unknown unknown
          && sink.stored(commit.table())
              .filter(stored -> stored.stamp().equals(commit.next()))
              .isEmpty()) {
        errors.put(
            commit.table(),
            new Fault.Transient(
                "the commit of "
                    + commit.table()
                    + " was not confirmed: "
                    + unknown.cause().getMessage(),
                unknown.cause()));
      } else {
        stamps.put(commit.table(), commit.next());
      }
    }
    return errors;
  }

  private void release(Order order) {
    if (order instanceof Order.Write write) {
      budget.dequeued(write.batch());
      write.batch().close();
    }
  }

  /** Throws away all that is uncommitted. No thread may be in {@link #step}. */
  @Override
  public void close() {
    for (Order order = inbox.poll(); order != null; order = inbox.poll()) {
      release(order);
    }
    attach(Set.of());
  }
}
