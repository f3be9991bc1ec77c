package dev.tailrace.pipeline.runtime.retention;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.ColumnMapping;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Next;
import dev.tailrace.pipeline.runtime.catchup.Unseen;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.source.Course;
import dev.tailrace.pipeline.spool.Layout;
import dev.tailrace.pipeline.spool.Refit;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.TableSpool;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.transform.Exposures;
import dev.tailrace.pipeline.transform.Planner;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/** Gives one catch-up the changes that a table's spool has for it, as the log would have. */
final class SpoolFeed {
  /** The table's spool now starts after the damage. */
  static final class Damage extends Exception {
    private Damage(DamagedBatchException cause) {
      super(cause.getMessage(), cause);
    }
  }

  final CatchUp catchUp;
  private final Next.Replay replay;
  final TableSpool tableSpool;
  private final Spool spool;
  private final CatchUps catchUps;
  private final Mirrors mirrors;
  private final Source source;
  private final Planner planner;
  private final BufferAllocator allocator;
  private Spool.Cursor cursor;
  private @Nullable Position limit;
  private @Nullable Layout layout;
  private @Nullable Refit refit;

  SpoolFeed(
      CatchUp catchUp,
      TableSpool tableSpool,
      Spool.Cursor cursor,
      Spool spool,
      CatchUps catchUps,
      Mirrors mirrors,
      Reads reads) {
    this.catchUp = catchUp;
    this.replay = catchUp.replay();
    this.tableSpool = tableSpool;
    this.cursor = cursor;
    this.spool = spool;
    this.catchUps = catchUps;
    this.mirrors = mirrors;
    this.source = reads.source;
    this.planner = reads.planner;
    this.allocator = reads.allocator();
  }

  /** Before the first change that the catch-up has not been given. */
  Spool.Cursor cursor() {
    return cursor;
  }

  /**
   * Reads one batch. Once there are no more up to the catch-up's end or the spool's, the catch-up
   * has reached that.
   */
  void step() throws Damage {
    Position last = limit != null ? limit : replay.until().meet(tableSpool.until());
    limit = last;
    Spool.Entry entry;
    try {
      entry = spool.read(tableSpool, catchUp.mirror.sink(), cursor, catchUp.reached()).orElse(null);
    } catch (DamagedBatchException e) {
      throw new Damage(e);
    }
    if (entry == null || !give(entry, last)) {
      catchUp.reach(last);
      limit = null;
    } else {
      cursor = entry.next();
    }
  }

  /** Returns whether the entry ends within the limit. */
  private boolean give(Spool.Entry entry, Position last) {
    try (Batch batch = entry.batch();
        Batch fresh =
            Unseen.of(
                batch,
                position -> catchUp.reached().covers(position) || !last.covers(position),
                allocator)) {
      boolean within = last.covers(Unseen.last(batch));
      if (fresh != null) {
        adopt(entry.layout());
        try (Batch fitted =
            refit == null ? fresh.retain() : refit.apply(fresh, this::fills, allocator)) {
          catchUps.take(
              catchUp, fitted, refit == null ? entry.layout().shape() : replay.course().shape());
        }
      }
      return within;
    }
  }

  /** Whether its catch-up still wants what it has. */
  boolean isWanted() {
    return catchUp.isReplaying()
        && catchUp.route == CatchUp.Route.SPOOL
        && catchUp.replay().equals(replay);
  }

  private Batch fills() {
    return catchUp
        .purpose
        .fills()
        .orElseThrow(() -> new Fault.Stale("its columns changed while its changes were spooled"));
  }

  private void adopt(Layout next) {
    if (next.equals(layout)) {
      return;
    }
    if (next.sinks() != null && !next.sinks().contains(catchUp.mirror.sink())) {
      throw new Fault.Stale("the spool has its changes only under the rules of other sinks");
    }
    Course course = replay.course();
    ColumnMapping columnMapping = course.mapping();
    if (course.isAsLogged()) {
      requireNothingHidden(next);
    } else if (columnMapping == null) {
      refit = new Refit(next, Layout.of(course.shape(), false, source, planner), false);
    } else {
      refit =
          new Refit(
              next,
              Layout.of(
                  requireNonNull(course.earlier()), columnMapping, course.shape(), source, planner),
              true);
    }
    layout = next;
  }

  /**
   * Changes in any shape will do for this catch-up, but they went through the rules of their day.
   */
  private void requireNothingHidden(Layout spooled) {
    if (spooled.rules().equals(planner.rulesDigest())) {
      return;
    }
    Set<String> hidden = new TreeSet<>(planner.wouldHide(catchUp.mirror.sink(), spooled.shape()));
    Optional.ofNullable(mirrors.scanned(catchUp.mirror))
        .ifPresent(now -> hidden.addAll(Exposures.between(spooled.shape(), now)));
    hidden.addAll(planner.wouldNotHash(catchUp.mirror.sink(), spooled.shape()));
    if (!hidden.isEmpty()) {
      throw new Fault.Unfit(
          "the spool has it with "
              + String.join(" and ", hidden)
              + ", which the rules now hide. To deliver it so, put the earlier rules back until it has caught up.");
    }
  }
}
