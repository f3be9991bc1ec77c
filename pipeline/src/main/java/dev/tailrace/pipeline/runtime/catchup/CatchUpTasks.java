package dev.tailrace.pipeline.runtime.catchup;

import static java.util.stream.Collectors.groupingBy;

import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.runtime.catchup.CatchUp.State;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.copy.SnapshotTurn;
import dev.tailrace.pipeline.runtime.delivery.Destination;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.source.SourceLink;
import dev.tailrace.pipeline.runtime.step.Mailbox;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableState;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Has the catch-up pool do what catch-ups need of the source and the sinks, and takes its answers
 * in.
 */
public final class CatchUpTasks {
  private final CatchUps catchUps;
  private final Mirrors mirrors;
  private final SinkLinks links;
  private final SourceLink source;
  private final Reads reads;
  // Each answers a task.
  private final Mailbox<CatchUpEvent> events;
  private long scanTicket;

  public CatchUpTasks(
      CatchUps catchUps,
      Mirrors mirrors,
      SinkLinks links,
      SourceLink source,
      Reads reads,
      Mailbox<?> main) {
    this.catchUps = catchUps;
    this.mirrors = mirrors;
    this.links = links;
    this.source = source;
    this.reads = reads;
    this.events = new Mailbox<>(main);
  }

  /** Takes in what the tasks have done. Returns whether there was anything. */
  public boolean hear() {
    boolean heard = false;
    for (CatchUpEvent event = events.poll(); event != null; event = events.poll()) {
      heard = true;
      CatchUp catchUp = event.catchUp();
      catchUp.busy = false;
      if (event instanceof CatchUpEvent.Planned planned) {
        planned(planned);
      } else if (event instanceof CatchUpEvent.Prepared prepared) {
        if (catchUps.has(catchUp)) {
          catchUps.advance(catchUp, prepared.replay());
        } else {
          catchUps.discard(catchUp, prepared.replay());
        }
      } else if (event instanceof CatchUpEvent.Failed failed) {
        catchUps.fail(catchUp, failed.error());
      } else {
        throw new AssertionError(event);
      }
      catchUps.settle();
    }
    return heard;
  }

  private void planned(CatchUpEvent.Planned event) {
    CatchUp catchUp = event.catchUp();
    Shape last = event.last();
    if (last != null && links.names().contains(catchUp.mirror.sink())) {
      last = last.forSink(catchUp.mirror.sink()).orElse(null);
    }
    if (!stillHolds(event.span().later(), last)) {
      scanTicket = source.scanSoon();
    } else if (catchUps.has(catchUp)) {
      catchUps.advance(
          catchUp, ((Purpose.OfVersions) catchUp.purpose).planned(event.span(), event.found()));
    }
  }

  /** A plan would take a partition that is newer than its table version for one that has gone. */
  private boolean stillHolds(@Nullable Shape planned, @Nullable Shape last) {
    if (planned == null || last == null) {
      return Objects.equals(planned, last);
    }
    return mirrors.reconciler().isAlike(planned, last)
        && reads
            .source
            .logRetention()
            .map(log -> log.ids(planned).parts().equals(log.ids(last).parts()))
            .orElse(true);
  }

  /** Starts the work that is due. */
  public void step(long now) {
    links.all().forEach(link -> giveWay(link, now));
    List<CatchUp> due =
        catchUps.in(State.PLANNING).stream()
            .filter(catchUp -> !catchUp.busy && catchUps.mayTry(catchUp.mirror))
            .toList();
    if (due.isEmpty()) {
      return;
    }
    for (CatchUp catchUp : due) {
      Next.Rewrite rewrite = catchUp.rewrite;
      if (rewrite != null) {
        catchUp.busy = true;
        catchUps.pool.add(() -> rewrite(catchUp, rewrite));
      }
    }
    plan(due.stream().filter(catchUp -> !catchUp.busy).toList());
    reload(due.stream().filter(catchUp -> catchUp.purpose instanceof PartitionReload).toList());
  }

  /** A sink that does not answer loses its part in work that other sinks wait for. */
  private void giveWay(SinkLink link, long now) {
    boolean stuck =
        link.isStuckInCopy(now)
            && mirrors.all().stream()
                .anyMatch(
                    other ->
                        !other.sink().equals(link.name)
                            && (catchUps.of(other).isPresent()
                                || mirrors.state(other) == TableState.NEEDS_COPY));
    Stream.concat(
            stuck ? catchUps.in(State.SNAPSHOTTING).stream() : Stream.empty(),
            link.available()
                ? Stream.empty()
                : catchUps.in(State.REPLAYING).stream().filter(CatchUp::feedsSink))
        .filter(catchUp -> catchUp.mirror.sink().equals(link.name))
        .forEach(
            catchUp ->
                catchUps.fail(
                    catchUp, new Fault.Transient("sink " + link.name + " did not answer")));
  }

  private void plan(List<CatchUp> due) {
    Map<Purpose.OfVersions.Span, List<CatchUp>> spans = new LinkedHashMap<>();
    for (CatchUp catchUp : source.hasScanned(scanTicket) ? due : List.<CatchUp>of()) {
      if (catchUp.purpose instanceof Purpose.OfVersions purpose) {
        purpose
            .span()
            .ifPresent(
                span -> spans.computeIfAbsent(span, first -> new ArrayList<>()).add(catchUp));
      }
    }
    if (!spans.isEmpty()) {
      spans.values().forEach(alike -> alike.forEach(catchUp -> catchUp.busy = true));
      catchUps.pool.add(new Planning(spans, reads, events));
    }
  }

  private void reload(List<CatchUp> due) {
    List<CatchUp> withSnapshot = new ArrayList<>();
    List<CatchUp> without = new ArrayList<>();
    due.stream()
        .collect(
            groupingBy(
                catchUp -> isInStep(catchUp) ? catchUp.mirror.sink() : catchUp,
                LinkedHashMap::new,
                Collectors.toList()))
        .values()
        .stream()
        .filter(group -> !isInStep(group.get(0)) || gather(group.get(0).mirror.sink()))
        .forEach(
            group -> (PartitionReload.needSnapshot(group) ? withSnapshot : without).addAll(group));
    if (!withSnapshot.isEmpty() && !catchUps.reloadTurn.isTaken()) {
      start(withSnapshot, catchUps.reloadTurn.take());
    }
    if (!without.isEmpty()) {
      start(without, null);
    }
  }

  private void start(List<CatchUp> reloads, @Nullable SnapshotTurn turn) {
    reloads.forEach(catchUp -> catchUps.advance(catchUp, new Next.Snapshot()));
    catchUps.pool.add(new Reloading(reloads, turn, reads, events));
  }

  private boolean isInStep(CatchUp catchUp) {
    return catchUp.purpose.place() == Purpose.Place.AWAITED
        && links.of(catchUp.mirror).moment.has(catchUp.mirror.table());
  }

  /**
   * A reload commits at one position only, so those that a sink commits together must share it, and
   * its schema changes must end no later. Returns whether they all are ready for that.
   */
  private boolean gather(String sink) {
    Predicate<CatchUp> ofSink = catchUp -> catchUp.mirror.sink().equals(sink) && isInStep(catchUp);
    for (State state : List.of(State.SNAPSHOTTING, State.REPLAYING)) {
      for (CatchUp earlier : catchUps.in(state)) {
        if (ofSink.test(earlier) && earlier.purpose instanceof PartitionReload reload) {
          catchUps.advance(earlier, new Next.Plan(reload.origin, null));
        }
      }
    }
    return catchUps.in(State.PLANNING).stream()
        .noneMatch(
            ofSink.and(
                catchUp -> catchUp.purpose instanceof SchemaChange && catchUp.rewrite == null));
  }

  private void rewrite(CatchUp catchUp, Next.Rewrite order) {
    Destination sink = links.of(catchUp.mirror).destination;
    Next.Replay replay = order.replay();
    sink.calls()
        .start(
            "rewrite " + catchUp.mirror.table(),
            () -> {
              TableCommit.Evolve first =
                  new TableCommit.Evolve(
                      order.evolution(),
                      sink.perTable().rewrite(catchUp.mirror.table(), order.evolution()));
              events.add(
                  new CatchUpEvent.Prepared(
                      catchUp,
                      replay.first() == null
                          ? replay
                          : new Next.Replay(
                              replay.from(),
                              replay.until(),
                              replay.course(),
                              first,
                              replay.commit())));
            },
            error -> events.add(new CatchUpEvent.Failed(catchUp, error)));
  }
}
