package dev.tailrace.pipeline.runtime.refresh;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.config.CopyLimits;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Next;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.delivery.CatchUpCommit;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.source.SourceLink;
import dev.tailrace.pipeline.runtime.step.Mailbox;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableState;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Decides when each table is refreshed, one at a time. The deciding thread calls it. */
public final class Refreshes {
  /** What is known of the last read whose rows a mirror has, or will get by a copy. */
  private record Last(long atMillis, long drain, @Nullable String fingerprint) {}

  public final Reads reads;
  private final Mirrors mirrors;
  private final SinkLinks links;
  private final SourceLink source;
  private final CatchUps catchUps;

  private final ByteSize autoLimit;
  private final Intervals intervals;

  // A few for each task.
  private final Mailbox<RefreshEvent> events;
  private final Map<Mirror, Last> last = new HashMap<>();

  // By mirror, what its refresh will come to.
  private final Map<Mirror, Last> begun = new HashMap<>();
  private List<Mirror> refreshed = List.of();
  private int listedAtChange = -1;
  private long drains;
  private long scanTicket;
  private boolean reading;
  private boolean tidy;

  public Refreshes(
      Mirrors mirrors,
      SinkLinks links,
      SourceLink source,
      CatchUps catchUps,
      Reads reads,
      CopyLimits limits,
      Mailbox<?> main) {
    this.mirrors = mirrors;
    this.links = links;
    this.source = source;
    this.catchUps = catchUps;
    this.reads = reads;
    this.autoLimit = limits.autoLimit();
    this.intervals = new Intervals(limits.refreshInterval());
    this.events = new Mailbox<>(main);
  }

  /** Has every table read once more. */
  public void drain() {
    drains++;
  }

  /** Whether a mirror has the rows of a read that began after the last drain did. */
  public boolean isDrained(Mirror mirror) {
    Last known = last.get(mirror);
    return (known != null && known.drain() == drains)
        || mirrors.lifecycle(mirror).overLimit() != null;
  }

  /** The time between two refreshes of a table. */
  public long intervalMillis(TableId table) {
    return intervals.millis(table);
  }

  /** Refreshes a mirror out of its turn, and compares it then. */
  public void check(Mirror mirror, Refresh.Check check) {
    catchUps.start(mirror, new Refresh(check, this::succeeded));
  }

  /**
   * Comes before any copy starts.
   *
   * @param starts false to do only what {@link #check} asks for
   * @param copying whether a copy may be using a reading
   */
  public void step(long now, boolean starts, boolean copying) {
    if (listedAtChange != mirrors.changes()) {
      listedAtChange = mirrors.changes();
      refreshed =
          mirrors.all().stream()
              .filter(mirror -> mirrors.isRefreshed(mirror) || isRefreshedNow(mirror))
              .toList();
      tidy = false;
      last.keySet().retainAll(mirrors.all());
      begun.keySet().retainAll(mirrors.all());
    }
    List<CatchUp> open = new ArrayList<>();
    for (Mirror mirror : refreshed) {
      TableState state = mirrors.all().contains(mirror) ? mirrors.state(mirror) : TableState.GONE;
      if (state == TableState.NEEDS_COPY) {
        last.put(mirror, new Last(now, drains, null));
      } else if (state == TableState.REFRESHING) {
        mirrors.explainRefresh(mirror);
        Optional.ofNullable(last.get(mirror))
            .ifPresent(known -> mirrors.freshAt(mirror, known.atMillis()));
        if (starts && catchUps.of(mirror).isEmpty() && isDue(mirror, now)) {
          catchUps.start(mirror, new Refresh(null, this::succeeded));
        }
        catchUps.of(mirror).ifPresent(open::add);
      } else if (state != TableState.COPYING) {
        last.remove(mirror);
      }
    }
    if (!reading && source.hasScanned(scanTicket)) {
      start(open.stream().filter(this::isReady).toList(), now);
    }
    if (!copying) {
      tidy();
    }
  }

  /** Deletes the readings that no sink has, unless a refresh is under way. No copy may be. */
  public void tidy() {
    if (!tidy
        && !reading
        && links.allUp()
        && links.positionsKnown()
        && refreshed.stream().allMatch(mirror -> catchUps.of(mirror).isEmpty())) {
      tidy = true;
      reads.readings.keepOnly(
          mirrors.all().stream()
              .filter(
                  mirror ->
                      links.of(mirror).destination.store().isEmpty()
                          && mirrors.state(mirror) != TableState.GONE)
              .flatMap(
                  mirror ->
                      Optional.ofNullable(mirrors.stamp(mirror)).map(Stamp::contents).stream())
              .collect(toSet()));
    }
  }

  private boolean isRefreshedNow(Mirror mirror) {
    Shape shape = mirrors.scanned(mirror);
    return shape != null && shape.refreshed();
  }

  private boolean isDue(Mirror mirror, long now) {
    return mirrors.lifecycle(mirror).overLimit() == null
        && ((drains > 0 && !isDrained(mirror))
            || now
                >= requireNonNullElse(mirrors.freshAt(mirror), 0L)
                    + intervalMillis(mirror.table()));
  }

  private boolean isReady(CatchUp catchUp) {
    SinkLink link = links.of(catchUp.mirror);
    return catchUp.state() == CatchUp.State.PLANNING
        && catchUps.mayTry(catchUp.mirror)
        && link.available()
        && !link.loading()
        && link.hasLineage()
        && requireNonNull(mirrors.stamp(catchUp.mirror))
            .shape()
            .equals(mirrors.scanned(catchUp.mirror));
  }

  /** The table that has waited longest, for all its mirrors that have the same rules. */
  private void start(List<CatchUp> ready, long now) {
    CatchUp first =
        ready.stream()
            .min(Comparator.comparing(each -> requireNonNullElse(mirrors.freshAt(each.mirror), 0L)))
            .orElse(null);
    if (first == null) {
      return;
    }
    RefreshEvent.Read earlier = of(first).read;
    List<RefreshTask.Subject> subjects = new ArrayList<>();
    for (CatchUp catchUp : ready) {
      if (requireNonNull(mirrors.scanned(catchUp.mirror)).equals(mirrors.scanned(first.mirror))
          && Objects.equals(of(catchUp).read, earlier)) {
        Refresh.Check check = of(catchUp).check;
        if (earlier == null) {
          begun.put(catchUp.mirror, new Last(now, drains, null));
        }
        subjects.add(
            new RefreshTask.Subject(
                catchUp,
                links.of(catchUp.mirror).destination,
                requireNonNull(mirrors.stamp(catchUp.mirror)),
                Optional.ofNullable(last.get(catchUp.mirror)).map(Last::fingerprint).orElse(null),
                check == null
                    ? RefreshTask.Aim.REFRESH
                    : check.repairs() ? RefreshTask.Aim.REPAIR : RefreshTask.Aim.VERIFY));
        catchUps.advance(catchUp, new Next.Snapshot());
      }
    }
    reading = true;
    tidy = false;
    catchUps.pool.add(
        new RefreshTask(
            subjects.get(0).stamp().shape(), subjects, earlier, autoLimit, reads, events));
  }

  private static Refresh of(CatchUp catchUp) {
    return (Refresh) catchUp.purpose;
  }

  /** Takes in what the tasks have done. Returns whether there was anything. */
  public boolean hear() {
    boolean heard = false;
    for (RefreshEvent event = events.poll(); event != null; event = events.poll()) {
      heard = true;
      if (event instanceof RefreshEvent.Compared compared) {
        on(compared);
      } else if (event instanceof RefreshEvent.TooLarge large) {
        on(large);
      } else if (event instanceof RefreshEvent.Failed failed) {
        scanTicket = source.scanSoon();
        catchUps.fail(failed.catchUp(), failed.error());
      } else if (event instanceof RefreshEvent.Released released) {
        reading = false;
        if (!released.took().isZero()) {
          intervals.took(
              released.table(),
              released.took(),
              refreshed.stream().map(Mirror::table).collect(toSet()));
        }
      } else {
        throw new AssertionError(event);
      }
      catchUps.settle();
    }
    return heard;
  }

  private void on(RefreshEvent.Compared event) {
    CatchUp catchUp = event.catchUp();
    CatchUpCommit commit = event.commit();
    if (!catchUps.has(catchUp)) {
      Optional.ofNullable(commit)
          .ifPresent(unwanted -> links.of(catchUp.mirror).send(unwanted.discard()));
      return;
    }
    of(catchUp).read = event.read();
    if (commit != null) {
      catchUps.advance(catchUp, new Next.Commit(commit));
      return;
    }
    succeeded(catchUp);
    catchUps.advance(catchUp, new Next.Done());
    Optional.ofNullable(event.verdict())
        .ifPresent(verdict -> requireNonNull(of(catchUp).check).found(verdict));
  }

  private void on(RefreshEvent.TooLarge event) {
    if (catchUps.has(event.catchUp())) {
      catchUps.advance(event.catchUp(), new Next.Fail(null));
      mirrors.awaitConsent(
          event.catchUp().mirror,
          "A refresh would read %s, more than copy.auto_limit (%s). `tailrace resync` reads it once."
              .formatted(new ByteSize(event.bytes()), autoLimit));
    }
  }

  private void succeeded(CatchUp catchUp) {
    Last start = requireNonNull(begun.get(catchUp.mirror));
    last.put(
        catchUp.mirror,
        new Last(start.atMillis(), start.drain(), requireNonNull(of(catchUp).read).fingerprint()));
    mirrors.freshAt(catchUp.mirror, start.atMillis());
    links.of(catchUp.mirror).saveSoon();
  }
}
