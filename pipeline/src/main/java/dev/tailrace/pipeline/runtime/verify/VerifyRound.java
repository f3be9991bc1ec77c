package dev.tailrace.pipeline.runtime.verify;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.ExactSnapshot;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Next;
import dev.tailrace.pipeline.runtime.catchup.Purpose;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.delivery.CatchUpCommit;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.source.Course;
import dev.tailrace.pipeline.runtime.step.Mailbox;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.Moment;
import dev.tailrace.pipeline.verify.Verdict;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Some mirrors that are compared under one snapshot. They stay on the stream: their sinks commit at
 * just its position, and then wait a moment while their state there is pinned. Only a mirror that
 * is to be repaired leaves the stream, since its patch fits no other position.
 */
final class VerifyRound {
  // Tables are pinned as their turn comes. One that has changed by then gets another round.
  private static final long PINNING_MILLIS = 2000;

  /** One mirror's part in it. */
  private final class Check implements Purpose {
    final Mirror mirror;
    final boolean repairs;
    final CatchUp catchUp;
    // The mirror's at the snapshot's position, once it is there; and what is being repaired.
    @Nullable Stamp stamp;
    @Nullable Verdict damage;

    Check(Mirror mirror) {
      this.mirror = mirror;
      this.repairs = job.repairs(mirror);
      this.catchUp = catchUps.start(mirror, this);
    }

    @Override
    public String name() {
      return repairs ? "a repair" : "verify";
    }

    @Override
    public Place place() {
      return repairs ? Place.AWAITED : Place.ON_STREAM;
    }

    void holdCommits(long until) {
      catchUp.holdsCommitsUntil = repairs ? 0 : until;
    }

    @Override
    public Next committed(CatchUp own) {
      if (damage != null) {
        open.remove(mirror);
        job.repaired(mirror, damage);
        return new Next.Done();
      }
      stamp = mirrors.stamp(mirror);
      return new Next.Snapshot();
    }

    @Override
    public Next reshaped(CatchUp own, String description) {
      return new Next.Fail(null);
    }

    @Override
    public void ended(CatchUp own) {
      if (own.state() == CatchUp.State.FAILED && open.remove(mirror) != null) {
        job.retry(mirror, "its sink could not be stopped at the position of the snapshot");
      }
    }
  }

  private final Mirrors mirrors;
  private final SinkLinks links;
  private final CatchUps catchUps;
  private final Reads reads;
  private final VerifyJob job;
  // A few for each table.
  private final Mailbox<VerifyEvent> events;
  // Those with no verdict yet.
  private final Map<Mirror, Check> open = new TreeMap<>();
  private VerifyEvent.@Nullable SnapshotTaken taken;
  private boolean comparing;
  private boolean anyCompared;
  private boolean finished;

  VerifyRound(
      Mirrors mirrors,
      SinkLinks links,
      CatchUps catchUps,
      Reads reads,
      VerifyJob job,
      Mailbox<?> main) {
    this.mirrors = mirrors;
    this.links = links;
    this.catchUps = catchUps;
    this.reads = reads;
    this.job = job;
    this.events = new Mailbox<>(main);
  }

  /** The turn must be free, and the sinks of those that are repaired at rest. */
  void start(List<Mirror> chosen, Function<Set<TableId>, Snapshot> snapshots, long now) {
    for (Mirror mirror : chosen) {
      Check check = new Check(mirror);
      open.put(mirror, check);
      catchUps.advance(check.catchUp, new Next.Snapshot());
    }
    holdCommits(now);
    catchUps.turn.take();
    reads.pool.add(() -> takeSnapshot(snapshots, chosen));
  }

  private void holdCommits(long now) {
    open.values().forEach(check -> check.holdCommits(now + Moment.WAIT_MILLIS));
  }

  /** Returns whether it goes on. */
  boolean step(long now, boolean snapshotWaits) {
    if (taken == null && snapshotWaits) {
      holdCommits(now);
    }
    for (VerifyEvent event = events.poll(); event != null; event = events.poll()) {
      on(event, now);
      catchUps.settle();
    }
    VerifyEvent.SnapshotTaken ready = taken;
    if (ready != null
        && !comparing
        && open.values().stream().allMatch(check -> check.stamp != null)) {
      comparing = true;
      holdCommits(now);
      Map<Shape, List<TableCheck.Subject>> subjects =
          open.values().stream()
              .map(
                  check ->
                      new TableCheck.Subject(
                          check.mirror,
                          links.of(check.mirror),
                          requireNonNull(check.stamp),
                          mirrors.complete(check.mirror),
                          check.repairs))
              .collect(
                  groupingBy(
                      subject ->
                          requireNonNull(ready.plans().get(subject.mirror().table()))
                              .shape()
                              .requireFor(subject.mirror().sink()),
                      LinkedHashMap::new,
                      Collectors.toList()));
      reads.pool.add(() -> compare(ready, subjects));
    }
    return !finished || !open.isEmpty();
  }

  private void on(VerifyEvent event, long now) {
    if (event instanceof VerifyEvent.SnapshotTaken snapshot) {
      taken = snapshot;
      holdCommits(now);
      List.copyOf(open.values()).forEach(check -> replay(check, snapshot));
    } else if (event instanceof VerifyEvent.Pinned pinned) {
      for (Check check : List.copyOf(open.values())) {
        check.holdCommits(Math.min(check.catchUp.holdsCommitsUntil, now + PINNING_MILLIS));
        if (!check.repairs && pinned.mirrors().contains(check.mirror)) {
          release(check);
        }
      }
    } else if (event instanceof VerifyEvent.Compared compared) {
      anyCompared = true;
      compared.findings().forEach(this::found);
    } else if (event instanceof VerifyEvent.Failed failed) {
      failed(failed.mirrors(), failed.error());
    } else if (event instanceof VerifyEvent.Finished) {
      finished = true;
    } else {
      throw new AssertionError(event);
    }
  }

  private void replay(Check check, VerifyEvent.SnapshotTaken snapshot) {
    Shape stored = requireNonNull(mirrors.stamp(check.mirror)).shape();
    Shape shape =
        requireNonNull(snapshot.plans().get(check.mirror.table()))
            .shape()
            .forSink(check.mirror.sink())
            .orElse(null);
    if (shape == null || !mirrors.reconciler().isAlike(stored, shape)) {
      mirrors.reshape(check.mirror, "its definition changed at the source");
    } else if (check.repairs) {
      catchUps.advance(
          check.catchUp,
          new Next.Replay(
              mirrors.complete(check.mirror),
              snapshot.until(),
              Course.of(shape),
              null,
              new CatchUpCommit(snapshot.until(), stored, null, null)));
    } else {
      catchUps.advance(check.catchUp, new Next.StopAt(snapshot.until()));
    }
  }

  private void release(Check check) {
    if (catchUps.has(check.catchUp)) {
      catchUps.advance(check.catchUp, new Next.Done());
    }
  }

  private void failed(Set<Mirror> concerned, RuntimeException error) {
    if (!(error instanceof Fault.Usage)
        && ErrorPolicy.actionFor(error) == ErrorPolicy.Action.STOP) {
      throw error;
    }
    for (Check check : List.copyOf(open.values())) {
      if (concerned.contains(check.mirror)) {
        open.remove(check.mirror);
        release(check);
        if (anyCompared && error instanceof Fault.Conflict) {
          job.left().add(check.mirror);
        } else {
          job.failed(check.mirror, error);
        }
      }
    }
  }

  private void found(Mirror mirror, TableCheck.Finding finding) {
    Check check = open.get(mirror);
    CatchUpCommit patch = finding.patch();
    if (patch != null && check == null) {
      links.of(mirror).send(patch.discard());
    } else if (patch != null && check != null) {
      check.damage = finding.verdict();
      catchUps.advance(check.catchUp, new Next.Commit(patch));
    } else if (check != null) {
      open.remove(mirror);
      release(check);
      job.found(mirror, finding.verdict(), finding.repairable());
    }
  }

  /** For the copy pool. */
  private void takeSnapshot(Function<Set<TableId>, Snapshot> snapshots, List<Mirror> chosen) {
    Map<TableId, Set<Mirror>> byTable = chosen.stream().collect(groupingBy(Mirror::table, toSet()));
    Set<TableId> tables = byTable.keySet();
    try {
      Snapshot snapshot = catchUps.turn.hold(snapshots.apply(tables));
      Position until =
          snapshot instanceof ExactSnapshot ? snapshot.commit().position() : reads.source.catchUp();
      Map<TableId, Snapshot.Plan> plans = new HashMap<>();
      for (TableId table : tables) {
        try {
          plans.put(table, snapshot.plan(table));
        } catch (Fault e) {
          events.add(new VerifyEvent.Failed(requireNonNull(byTable.get(table)), e));
        }
      }
      events.add(new VerifyEvent.SnapshotTaken(snapshot, plans, until));
    } catch (RuntimeException e) {
      events.add(new VerifyEvent.Failed(Set.copyOf(chosen), e));
      finish();
    }
  }

  /** For the copy pool. */
  private void compare(
      VerifyEvent.SnapshotTaken snapshot, Map<Shape, List<TableCheck.Subject>> subjects) {
    subjects.forEach(
        (shape, alike) -> {
          Set<Mirror> compared = alike.stream().map(TableCheck.Subject::mirror).collect(toSet());
          try {
            TableCheck check =
                new TableCheck(
                    reads,
                    snapshot.snapshot(),
                    requireNonNull(snapshot.plans().get(shape.table())),
                    alike.get(0).mirror().sink(),
                    job.command);
            events.add(
                new VerifyEvent.Compared(
                    check.run(alike, () -> events.add(new VerifyEvent.Pinned(compared)))));
          } catch (RuntimeException e) {
            events.add(new VerifyEvent.Failed(compared, e));
          }
        });
    finish();
  }

  private void finish() {
    catchUps.turn.close();
    events.add(new VerifyEvent.Finished());
  }
}
