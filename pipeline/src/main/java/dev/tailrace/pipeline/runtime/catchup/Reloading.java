package dev.tailrace.pipeline.runtime.catchup;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.ColumnMapping;
import dev.tailrace.pipeline.contract.EmptySnapshot;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.History;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Slice;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.runtime.copy.CopyTarget;
import dev.tailrace.pipeline.runtime.copy.PatchWriter;
import dev.tailrace.pipeline.runtime.copy.RangeWriters;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.copy.SnapshotTurn;
import dev.tailrace.pipeline.runtime.delivery.CatchUpCommit;
import dev.tailrace.pipeline.runtime.delivery.Destination;
import dev.tailrace.pipeline.runtime.source.Course;
import dev.tailrace.pipeline.runtime.step.Mailbox;
import dev.tailrace.pipeline.transform.ShapeChange;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Reads the partitions of some {@link PartitionReload}s, and finds the rows that they replace. */
final class Reloading implements Runnable {
  private final List<CatchUp> reloads;
  private final @Nullable SnapshotTurn turn;
  private final Reads reads;
  private final Mailbox<CatchUpEvent> events;
  private final Map<CopyTarget, RuntimeException> errors = new ConcurrentHashMap<>();
  // They are told together, so that they share a replay. Null once they have been.
  private @Nullable List<CatchUpEvent> results = new ArrayList<>();

  /** It has no turn if rows have only gone. */
  Reloading(
      List<CatchUp> reloads,
      @Nullable SnapshotTurn turn,
      Reads reads,
      Mailbox<CatchUpEvent> events) {
    this.reloads = reloads;
    this.turn = turn;
    this.reads = reads;
    this.events = events;
  }

  private static PartitionReload of(CatchUp catchUp) {
    return (PartitionReload) catchUp.purpose;
  }

  @Override
  public void run() {
    try (SnapshotTurn held = turn) {
      Snapshot shared =
          held == null
              ? null
              : held.hold(
                  reads.source.snapshot(
                      reloads.stream().map(each -> each.mirror.table()).collect(toSet())));
      reloads.stream()
          .collect(
              groupingBy(
                  each ->
                      List.of(
                          of(each).stamp.shape(),
                          requireNonNull(of(each).span.later()),
                          of(each).found.until()),
                  LinkedHashMap::new,
                  Collectors.toList()))
          .values()
          .forEach(alike -> read(shared, alike));
    } catch (RuntimeException e) {
      reloads.forEach(catchUp -> tell(new CatchUpEvent.Failed(catchUp, e)));
    }
    synchronized (this) {
      events.addAll(requireNonNull(results));
      results = null;
    }
  }

  private synchronized void tell(CatchUpEvent event) {
    if (results == null) {
      events.add(event);
    } else {
      results.add(event);
    }
  }

  private void fail(CopyTarget target, RuntimeException error) {
    if (!target.cancelled()) {
      errors.put(target, error);
      target.cancel();
    }
  }

  private void read(@Nullable Snapshot shared, List<CatchUp> alike) {
    PartitionReload first = of(alike.get(0));
    Shape earlier = first.stamp.shape();
    Snapshot snapshot =
        shared != null
            ? shared
            : new EmptySnapshot(
                first.found.until(), any -> Optional.ofNullable(first.span.later()));
    List<CopyTarget> targets = alike.stream().map(catchUp -> of(catchUp).target).toList();
    Map<CopyTarget, PatchWriter> patches = new HashMap<>();
    BiConsumer<CatchUp, RuntimeException> giveUp =
        (catchUp, error) -> {
          CopyTarget target = of(catchUp).target;
          Optional.ofNullable(patches.get(target))
              .ifPresent(patch -> of(catchUp).link.send(patch.discard()));
          tell(new CatchUpEvent.Failed(catchUp, errors.getOrDefault(target, error)));
        };
    try {
      Shape later = snapshot.plan(earlier.table()).shape().requireFor(first.link.name);
      Position from =
          alike.stream().map(each -> of(each).span.from()).reduce(Position::meet).orElseThrow();
      ColumnMapping mapping =
          shared == null
              ? requireNonNull(first.found.mapping())
              : reads
                  .schemas
                  .columnMapping(earlier, from, later, snapshot.commit().position())
                  .orElseThrow(Reloading::changedAgain);
      // It may have lost a column that the sinks do not get.
      Shape read =
          ShapeChange.of(earlier, later, mapping, Mode.MIRROR)
              .filter(change -> !change.changesColumns())
              .orElseThrow(Reloading::changedAgain)
              .read();
      Snapshot.Plan plan =
          snapshot.plan(earlier.table(), mapping.stale().orElseThrow(Reloading::changedAgain));
      targets.forEach(
          target -> patches.put(target, new PatchWriter(target, plan, snapshot.commit(), reads)));
      if (shared != null) {
        reads.pool.runAll(
            plan.ranges().stream()
                .<Runnable>map(
                    range -> () -> reads.read(later, range, RangeWriters.into(targets, this::fail)))
                .toList());
        reads.requireSameColumns(later);
      }
      for (CatchUp catchUp : alike) {
        PartitionReload reload = of(catchUp);
        // A sink that is slow to show its rows goes on by itself.
        reload
            .link
            .destination
            .calls()
            .start(
                "read a partition",
                () -> {
                  if (reload.target.cancelled()) {
                    throw new CancellationException();
                  }
                  PatchWriter patch = requireNonNull(patches.get(reload.target));
                  tell(
                      new CatchUpEvent.Prepared(
                          catchUp,
                          replay(
                              reload, patch, Course.of(read, earlier, mapping), later, snapshot)));
                },
                error -> giveUp.accept(catchUp, error));
      }
    } catch (RuntimeException e) {
      alike.forEach(catchUp -> giveUp.accept(catchUp, e));
    }
  }

  private static Fault changedAgain() {
    return new Fault.Stale("it changed again");
  }

  private Next.Replay replay(
      PartitionReload reload, PatchWriter patch, Course course, Shape later, Snapshot snapshot) {
    ColumnMapping mapping = requireNonNull(course.mapping());
    Slice slice = mapping.stale().orElseThrow();
    Region region = slice.region().inSinks(later);
    Position until = snapshot.commit().position();
    Stamp.Change change =
        Stamp.Change.of(
            reload.what, "those partitions were read again (" + patch.added.rows() + " rows)");
    CatchUpCommit.Content content;
    if (reload.link.destination.mode() == Mode.MIRROR) {
      content = ofMirror(reload, patch, region, mapping);
    } else {
      Set<Long> parts = requireNonNull(slice.parts());
      Set<Long> old = reads.source.logRetention().orElseThrow().ids(reload.stamp.shape()).parts();
      boolean loses = !mapping.removals().isEmpty();
      content =
          patch.finish(
              region,
              mapping.removals().contains(History.Cause.TRUNCATE)
                  || (loses && !old.containsAll(parts)),
              !loses && Collections.disjoint(old, parts));
    }
    return new Next.Replay(
        reload.span.from(), until, course, null, new CatchUpCommit(until, later, change, content));
  }

  private CatchUpCommit.Patch ofMirror(
      PartitionReload reload, PatchWriter patch, Region region, ColumnMapping mapping) {
    Destination sink = reload.link.destination;
    History history = sink.history(reload.span.table());
    if (history == null) {
      try (TableStore.Scan scan = sink.store().orElseThrow().scan(reload.span.table(), region)) {
        if (!scan.stamp().equals(reload.stamp)) {
          throw new Fault.Conflict("the mirror took a newer commit meanwhile");
        }
        IntStream.range(0, scan.parts())
            .forEach(part -> patch.remove(scan, part, Reads.within(region)));
      }
    }
    // Of several, one that has the rows kept.
    return patch.finish(
        region,
        mapping.removals().stream()
            .max(
                Comparator.<History.Cause, Boolean>comparing(
                        each -> history != null && history.keeps(each))
                    .thenComparing(Comparator.naturalOrder()))
            .orElse(History.Cause.COPY));
  }
}
