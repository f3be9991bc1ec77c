package dev.tailrace.pipeline.runtime.stream;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Next;
import dev.tailrace.pipeline.runtime.delivery.CatchUpCommit;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkOrder;
import dev.tailrace.pipeline.runtime.source.SourceLink;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Decides what a sink commits at a barrier. In a transactional sink, the tables on the stream and
 * the catch-ups that they wait for commit together or not at all.
 */
final class BarrierCommits {
  private final Mirrors mirrors;
  private final CatchUps catchUps;
  private final SourceLink source;

  BarrierCommits(Mirrors mirrors, CatchUps catchUps, SourceLink source) {
    this.mirrors = mirrors;
    this.catchUps = catchUps;
    this.source = source;
  }

  /**
   * @param due whether the tables on the stream should commit for their own sake
   * @param arrived the sink's catch-ups whose position the barrier covers
   */
  void commit(
      SinkLink link,
      Position position,
      boolean caughtUp,
      boolean due,
      List<CatchUp> arrived,
      long now) {
    List<CatchUp> ready = arrived.stream().filter(this::isStillGood).toList();
    Map<Boolean, List<CatchUp>> inStep =
        ready.stream()
            .collect(
                Collectors.partitioningBy(
                    catchUp -> catchUp.staysOnStream() || link.moment.has(catchUp.mirror.table())));
    List<CatchUp> together = requireNonNull(inStep.get(true));
    boolean wanted = due || !together.isEmpty();
    boolean commits = wanted && link.available() && mayCommit(link, together, now);
    if (commits || (wanted && !link.available())) {
      link.startInterval(now);
    } else if (wanted) {
      link.putOff(now);
    }
    List<CatchUpCommit> own =
        catchUps.arrive(commits ? ready : requireNonNull(inStep.get(false)), position);
    if (commits) {
      link.commit(
          new SinkOrder.Barrier(position, caughtUp, mirrors.reconciler().renewed(link.name)), own);
      return;
    }
    if (!own.isEmpty()) {
      link.commit(null, own);
    }
    together.forEach(this::overrun);
  }

  private boolean mayCommit(SinkLink link, List<CatchUp> together, long now) {
    if (together.stream().noneMatch(CatchUp::staysOnStream) && isHeld(link, now)) {
      return false;
    }
    Set<Mirror> arrived = together.stream().map(catchUp -> catchUp.mirror).collect(toSet());
    link.moment.keep(table -> mirrors.follows(new Mirror(link.name, table)));
    return link.moment.allows(
        table -> {
          Mirror mirror = new Mirror(link.name, table);
          return mirrors.ledger().attached().contains(mirror) || arrived.contains(mirror);
        },
        now);
  }

  /**
   * Whether the barrier may lie past a position at which the sink is to be compared. It does not
   * while the snapshot still waits, nor on the stream that leads there.
   */
  private boolean isHeld(SinkLink link, long now) {
    return Stream.of(CatchUp.State.SNAPSHOTTING, CatchUp.State.REPLAYING, CatchUp.State.COMMITTING)
        .flatMap(state -> catchUps.in(state).stream())
        .filter(
            catchUp -> now < catchUp.holdsCommitsUntil && catchUp.mirror.sink().equals(link.name))
        .anyMatch(
            catchUp ->
                catchUp.isReplaying()
                    ? catchUp.route != CatchUp.Route.STREAM
                    : source.waitingFor() == null);
  }

  /** New columns can be committed at a later barrier too. What belongs to a snapshot cannot. */
  private void overrun(CatchUp catchUp) {
    catchUp.overran = true;
    if (catchUp.staysOnStream()) {
      catchUps.advance(catchUp, new Next.Fail(null));
    } else if (requireNonNull(catchUp.replay().commit()).content() != null
        || catchUp.replay().course().isAsLogged()) {
      planAgain(catchUp);
    }
  }

  /** Past its position, only the catalog scan shows that the table has not changed again. */
  private boolean isStillGood(CatchUp catchUp) {
    if (!catchUp.overran) {
      return true;
    }
    Shape now = mirrors.scanned(catchUp.mirror);
    boolean good =
        now != null
            && mirrors.reconciler().isAlike(requireNonNull(catchUp.replay().commit()).shape(), now);
    if (!good) {
      planAgain(catchUp);
    }
    return good;
  }

  private void planAgain(CatchUp catchUp) {
    catchUps.advance(catchUp, catchUp.purpose.reshaped(catchUp, "it changed again"));
  }
}
