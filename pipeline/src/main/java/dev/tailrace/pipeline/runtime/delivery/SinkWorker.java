package dev.tailrace.pipeline.runtime.delivery;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Assignment;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.merge.SinkTables;
import dev.tailrace.pipeline.runtime.step.Budget;
import dev.tailrace.pipeline.runtime.step.Mailbox;
import dev.tailrace.pipeline.runtime.step.Step;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.TableState;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Makes all of one sink's commits, in the order of its inbox. */
final class SinkWorker implements Step, AutoCloseable {
  // A database holds a few locks for each.
  private static final int MOST_ORDERS_IN_A_COMMIT = 100;
  // They stay in memory until the last has ended.
  private static final int MOST_WRITES_AT_ONCE = 16;

  private final String name;
  private final Destination destination;
  private final Sink sink;
  private final SinkRecords records;
  private final Mailbox<SinkEvent> events;
  private final Orders inbox;
  private final OpenTables tables;
  private final TableCommits next;
  private boolean failed;
  private volatile boolean obeying;
  private final AtomicLong obeyed = new AtomicLong();
  private final AtomicLong written = new AtomicLong();

  SinkWorker(
      Destination destination,
      Source source,
      Budget budget,
      Supplier<Assignment> assignment,
      Mailbox<SinkEvent> events) {
    this.name = destination.name();
    this.destination = destination;
    this.sink = destination.perTable();
    this.records = new SinkRecords(destination, assignment);
    this.events = events;
    this.inbox = new Orders(budget);
    this.tables = new OpenTables(destination, source, budget.allocator(), events);
    this.next = new TableCommits(destination, tables, source::position);
  }

  /** Any thread may call this. */
  void send(SinkOrder order) {
    if (order instanceof SinkOrder.Shed) {
      inbox.shed(order);
    } else {
      inbox.add(order);
    }
  }

  /** Any thread may ask how many orders are done, and whether there are more. */
  long obeyed() {
    return obeyed.get();
  }

  /** The same for orders to write. */
  long written() {
    return written.get();
  }

  boolean anyWaits() {
    return !inbox.isEmpty();
  }

  boolean busy() {
    return obeying || !inbox.isEmpty();
  }

  @Override
  public boolean step() {
    return inbox.next(this::take);
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    inbox.await(most);
  }

  private void take(SinkOrder order) {
    obeying = true;
    try {
      if (!failed
          || order instanceof SinkOrder.Open
          || order instanceof SinkOrder.Tag
          || order instanceof SinkOrder.Discard) {
        destination.calls().run(task(order), () -> obey(order));
      } else if (order instanceof SinkOrder.Commit commit) {
        commit.catchUps().forEach(catchUp -> obey(catchUp.discard()));
      }
    } catch (RuntimeException e) {
      failed = true;
      tables.detachAll();
      events.add(new SinkEvent.SinkFailed(name, e));
    } finally {
      obeyed.incrementAndGet();
      obeying = false;
    }
  }

  private static String task(SinkOrder order) {
    if (order instanceof SinkOrder.Open || order instanceof SinkOrder.Load) {
      return "tell what it has";
    }
    return order instanceof SinkOrder.Commit
        ? "commit"
        : order instanceof SinkOrder.Save ? "store its checkpoint" : "write";
  }

  private void obey(SinkOrder order) {
    if (order instanceof SinkOrder.Write write) {
      inbox.withNextWrites(write, MOST_WRITES_AT_ONCE, tables::write);
      written.incrementAndGet();
    } else if (order instanceof SinkOrder.Commit commit) {
      commit(inbox.withNextCommits(commit, MOST_ORDERS_IN_A_COMMIT));
    } else if (order instanceof SinkOrder.Save save) {
      records.store(save.progress(), save.apart());
      events.add(new SinkEvent.Saved(name, save.progress()));
    } else if (order instanceof SinkOrder.Tag tag) {
      tag(tag);
    } else if (order instanceof SinkOrder.Discard discard) {
      sink.discard(discard.fragments());
      Optional.ofNullable(discard.copy()).ifPresent(sink::abandon);
    } else if (order instanceof SinkOrder.Attach attach) {
      tables.attach(attach);
    } else if (order instanceof SinkOrder.Replay replay) {
      tables.replay(replay);
    } else if (order instanceof SinkOrder.Shed) {
      tables.detachAll();
    } else if (order instanceof SinkOrder.Fail fail) {
      if (tables.takes(fail.table())) {
        tables.fail(fail.table(), fail.error());
      }
    } else if (order instanceof SinkOrder.Expect expect) {
      requireNonNull(destination.sinkTables()).expectChanges(expect.member());
    } else if (order instanceof SinkOrder.Altered altered) {
      SinkTables all = destination.sinkTables();
      if (all == null || !all.altered(altered.table(), altered.how())) {
        obey(new SinkOrder.Fail(altered.table(), new Fault.Stale(altered.how())));
      }
      tellOfGaps();
    } else if (order instanceof SinkOrder.Detach detach) {
      tables.detach(detach.table());
    } else if (order instanceof SinkOrder.Load load) {
      load(records.ofNew(load.tables()), load.tables());
    } else if (order instanceof SinkOrder.Open open) {
      failed = false;
      load(records.open(), open.tables());
    } else {
      throw new AssertionError(order);
    }
  }

  /** Its faults are the command's, and no reason to open the sink anew. */
  private void tag(SinkOrder.Tag order) {
    try {
      ((LakeSink) destination.sink())
          .tag(
              order.tables().stream().map(destination::into).collect(toSet()),
              order.name(),
              order.keep(),
              order.replace());
      events.add(new SinkEvent.Tagged(name, null));
    } catch (RuntimeException e) {
      events.add(new SinkEvent.Tagged(name, e));
    }
  }

  private void load(@Nullable Progress progress, Set<TableId> wanted) {
    Set<TableId> all = new TreeSet<>(wanted);
    if (progress != null) {
      progress.tables().forEach(entry -> all.add(entry.table()));
      progress.tables().stream()
          .filter(entry -> entry.state() == TableState.GONE)
          .forEach(entry -> tables.deleteKeys(entry.table()));
    }
    Map<TableId, Optional<Sink.Stored>> found = new TreeMap<>();
    for (TableId table : all) {
      Optional<Sink.Stored> stored = records.stored(table);
      tables.stamps.compute(table, (key, old) -> stored.map(Sink.Stored::stamp).orElse(null));
      found.put(table, stored);
      events.add(new SinkEvent.OlderRows(name, table, next.olderRows(table)));
    }
    events.add(new SinkEvent.Loaded(name, progress, found));
  }

  /** Only the first order may have a barrier, and then it is alone. */
  private void commit(List<SinkOrder.Commit> orders) {
    Map<TableId, TableCommit> commits = new LinkedHashMap<>();
    Map<TableId, RuntimeException> errors = new HashMap<>();
    for (SinkOrder.Commit order : orders) {
      for (CatchUpCommit catchUp : order.catchUps()) {
        try {
          next.of(catchUp).ifPresent(commit -> commits.put(commit.table(), commit));
        } catch (RuntimeException e) {
          errors.put(catchUp.table(), e);
          obey(catchUp.discard());
        }
        catchUp.freeBuffers();
        tables.detach(catchUp.table());
      }
    }
    SinkOrder.Barrier barrier = orders.get(0).barrier();
    for (TableId table : barrier == null ? Set.<TableId>of() : tables.changed(barrier)) {
      try {
        next.of(table, requireNonNull(barrier)).ifPresent(commit -> commits.put(table, commit));
      } catch (RuntimeException e) {
        errors.put(table, e);
      }
    }
    if (errors.values().stream().allMatch(ErrorPolicy::concernsTable)) {
      errors.putAll(publish(List.copyOf(commits.values())));
      errors.keySet().forEach(tables::detach);
      orders.forEach(order -> answer(order, commits, errors));
      tellOfGaps();
    } else {
      commits.values().forEach(commit -> sink.discard(commit.fragments()));
    }
    for (RuntimeException error : errors.values()) {
      if (!ErrorPolicy.concernsTable(error)) {
        throw error;
      }
    }
  }

  private void tellOfGaps() {
    Optional.ofNullable(destination.sinkTables())
        .map(SinkTables::takeGaps)
        .orElse(Map.of())
        .forEach((table, why) -> events.add(new SinkEvent.Gap(name, table, why)));
  }

  private void answer(
      SinkOrder.Commit order,
      Map<TableId, TableCommit> commits,
      Map<TableId, RuntimeException> errors) {
    Set<TableId> own = new LinkedHashSet<>();
    order.catchUps().forEach(catchUp -> own.add(catchUp.table()));
    if (order.barrier() != null) {
      own.addAll(tables.attached());
      own.addAll(errors.keySet());
    }
    SinkEvent.Committed answer =
        new SinkEvent.Committed(
            name,
            order,
            new LinkedHashSet<>(),
            new HashMap<>(),
            new TreeMap<>(),
            errors.values().stream().allMatch(ErrorPolicy::concernsTable),
            new HashMap<>());
    for (TableId table : own) {
      RuntimeException error = errors.get(table);
      TableCommit commit = commits.get(table);
      if (error == null) {
        answer.complete().add(table);
        answer.written().compute(table, (same, none) -> commit == null ? null : commit.next());
      } else if (ErrorPolicy.concernsTable(error)) {
        answer.errors().put(table, error);
        answer
            .locked()
            .compute(table, (same, none) -> error instanceof Fault.Locked ? commit : null);
      }
    }
    events.add(answer);
    for (CatchUpCommit catchUp : order.catchUps()) {
      if (catchUp.content() instanceof CatchUpCommit.Copy && !errors.containsKey(catchUp.table())) {
        events.add(new SinkEvent.OlderRows(name, catchUp.table(), next.olderRows(catchUp.table())));
      }
    }
  }

  /** Commits, and returns the errors of the tables that are not known to have gone through. */
  private Map<TableId, RuntimeException> publish(List<TableCommit> commits) {
    Map<TableId, RuntimeException> errors = new LinkedHashMap<>();
    commits.forEach(
        commit -> tables.keys(commit.next().shape()).ifPresent(keys -> keys.prepare(commit)));
    List<Outcome> outcomes = commits.isEmpty() ? List.of() : sink.commit(commits);
    for (int i = 0; i < commits.size(); i++) {
      TableCommit commit = commits.get(i);
      if (outcomes.get(i) instanceof Outcome.Failed failure) {
        if (!(failure.cause() instanceof Fault.Locked)) {
          sink.discard(commit.fragments());
        }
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
        tables.stamps.put(commit.table(), commit.next());
        tables.keys(commit.next().shape()).ifPresent(keys -> keys.committed(commit.next()));
      }
    }
    return errors;
  }

  /** Throws away all that is uncommitted. No thread may be in {@link #step}. */
  @Override
  public void close() {
    inbox.shed(new SinkOrder.Shed());
    tables.close();
  }
}
