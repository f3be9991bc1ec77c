package dev.tailrace.pipeline.runtime.retention;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Next;
import dev.tailrace.pipeline.runtime.catchup.Purpose;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.delivery.CatchUpCommit;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.source.Course;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.TableSpool;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.Reconciler;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The spool's way out. It feeds the catch-ups that start where the log no longer does, and brings
 * diverted mirrors on in <em>rounds</em>: catch-ups to one position, whose tables commit together.
 * The stream runs beside it.
 */
public final class SpoolReader {
  private static final Logger LOG = LoggerFactory.getLogger(SpoolReader.class);
  private static final Purpose ROUND = new Purpose.Plain("spooled changes");

  /** Where a mirror's last round ended. */
  private record Bookmark(TableSpool tableSpool, Position position, Spool.Cursor cursor) {}

  private final Mirrors mirrors;
  private final SinkLinks links;
  private final CatchUps catchUps;
  private final Reads reads;
  private final Spool spool;
  private final LogKeeper keeper;
  private final ErrorPolicy errors;
  private final Deque<SpoolFeed> feeds = new ArrayDeque<>();
  private final Map<SinkLink, List<CatchUp>> rounds = new LinkedHashMap<>();
  private final Map<Mirror, Bookmark> bookmarks = new HashMap<>();
  private long idleAtChange = -1;
  private long batches;

  public SpoolReader(
      Mirrors mirrors,
      SinkLinks links,
      CatchUps catchUps,
      Reads reads,
      Spool spool,
      LogKeeper keeper,
      ErrorPolicy errors) {
    this.mirrors = mirrors;
    this.links = links;
    this.catchUps = catchUps;
    this.reads = reads;
    this.spool = spool;
    this.keeper = keeper;
    this.errors = errors;
  }

  /**
   * Reads one batch at most, and says whether it did. No commit starts while others wait for the
   * sinks to be at rest.
   */
  public boolean step(long now, boolean holdsCommits) {
    if (spool.tableSpools().isEmpty() && feeds.isEmpty() && rounds.isEmpty()) {
      bookmarks.clear();
      errors.succeeded();
      return false;
    }
    takeUnserved();
    startRounds();
    boolean worked = false;
    try {
      worked = errors.mayTry(now) && !reads.isBudgetSpent() && feed();
    } catch (UncheckedIOException | Fault.Transient e) {
      // What cannot be read now is not lost, and the stream need not wait for it.
      LOG.warn("The spool: {}. Trying again in {} ms.", e.getMessage(), errors.failed(e, now));
    }
    if (worked) {
      errors.succeeded();
      batches++;
    }
    if (!holdsCommits) {
      List.copyOf(rounds.keySet()).forEach(this::commit);
    }
    return worked;
  }

  /** How many have been read. */
  public long batches() {
    return batches;
  }

  public @Nullable String lastError() {
    return errors.lastError();
  }

  private void startRounds() {
    long changes = (long) mirrors.changes() + spool.changes();
    if (changes == idleAtChange) {
      return;
    }
    idleAtChange = changes;
    for (SinkLink link : links.all()) {
      if (rounds.containsKey(link) || (link.available() && !link.atRest())) {
        idleAtChange = -1;
      } else if (link.available()) {
        startRound(link);
      }
    }
  }

  /** Takes the catch-ups that the log may not be able to serve. */
  private void takeUnserved() {
    for (CatchUp catchUp : catchUps.unrouted()) {
      if (!catchUp.staysOnStream() && !keeper.logHas(catchUp.reached())) {
        spool
            .tableSpool(catchUp.mirror.table())
            .filter(own -> own.leadsOn(catchUp.reached()))
            .ifPresent(own -> open(catchUp, own));
      }
    }
  }

  private void open(CatchUp catchUp, TableSpool tableSpool) {
    catchUps.route(catchUp, CatchUp.Route.SPOOL);
    Bookmark last = bookmarks.get(catchUp.mirror);
    Spool.Cursor cursor =
        (last != null
                && last.tableSpool().equals(tableSpool)
                && catchUp.reached().covers(last.position()))
            ? last.cursor()
            : Spool.Cursor.START;
    feeds.add(new SpoolFeed(catchUp, tableSpool, cursor, spool, catchUps, mirrors, reads));
  }

  private void startRound(SinkLink link) {
    Map<Mirror, TableSpool> due = new TreeMap<>();
    for (TableSpool tableSpool : spool.tableSpools()) {
      Mirror mirror = new Mirror(link.name, tableSpool.table());
      if (mirrors.wantsChanges(mirror)
          && keeper.diverts(mirror)
          && tableSpool.leadsOn(mirrors.complete(mirror))) {
        // It may have been away at each catalog scan.
        mirrors.reconciler().compare(mirror);
        if (mirrors.wantsChanges(mirror) && mirrors.scanned(mirror) != null) {
          due.put(mirror, tableSpool);
        }
      }
    }
    Position until =
        due.entrySet().stream()
            .map(
                entry ->
                    entry.getValue().stride(mirrors.complete(entry.getKey()), spool.pieceBytes()))
            .reduce(Position::meet)
            .orElse(null);
    if (until == null) {
      return;
    }
    Map<TableId, Reconciler.Renewal> renewed = mirrors.reconciler().renewed(link.name);
    List<CatchUp> round = new ArrayList<>();
    due.forEach(
        (mirror, tableSpool) -> {
          if (!mirrors.ledger().skips(mirror, until)) {
            Reconciler.Renewal renewal = renewed.get(mirror.table());
            CatchUp catchUp = catchUps.start(mirror, ROUND);
            catchUps.advance(
                catchUp,
                new Next.Replay(
                    mirrors.complete(mirror),
                    until,
                    Course.of(requireNonNull(mirrors.scanned(mirror))),
                    null,
                    renewal == null
                        ? new CatchUpCommit(
                            until, requireNonNull(mirrors.stamp(mirror)).shape(), null, null)
                        : new CatchUpCommit(until, renewal.shape(), renewal.change(), null)));
            open(catchUp, tableSpool);
            round.add(catchUp);
          }
        });
    rounds.put(link, round);
  }

  private boolean feed() {
    for (int left = feeds.size(); left > 0; left--) {
      SpoolFeed feed = feeds.remove();
      boolean worked;
      try {
        worked = feed.isWanted() && feed(feed);
      } finally {
        if (feed.isWanted() && !hasArrived(feed.catchUp)) {
          feeds.add(feed);
        }
      }
      if (worked) {
        return true;
      }
    }
    return false;
  }

  private static boolean hasArrived(CatchUp catchUp) {
    return catchUp.reached().covers(catchUp.until());
  }

  private boolean feed(SpoolFeed feed) {
    CatchUp catchUp = feed.catchUp;
    TableSpool tableSpool = feed.tableSpool;
    if (!spool.has(tableSpool) || !tableSpool.serves(catchUp.reached())) {
      // The log may still have them.
      catchUps.fail(catchUp, new Fault.Conflict("the spool has lost some of its changes"));
      return false;
    }
    if (!tableSpool.leadsOn(catchUp.reached())) {
      // The stream takes it on from here, unless the spool goes on. That of a dropped table does
      // only beside a stream.
      if (!keeper.recorders.records(tableSpool.table()) || tableSpool.end().gone()) {
        catchUp.route = CatchUp.Route.NONE;
      }
      return false;
    }
    if (catchUp.feedsSink() && !links.of(catchUp.mirror).hasRoom()) {
      return false;
    }
    try {
      feed.step();
    } catch (Fault.Stale | Fault.Unfit e) {
      catchUps.fail(catchUp, e);
    } catch (SpoolFeed.Damage e) {
      LOG.warn("The spool of {} is damaged: {}", tableSpool.table(), e.getMessage());
      keeper.closeGaps("the spool is damaged, and the source no longer has that log");
    }
    catchUps.settle();
    if (feed.isWanted() && hasArrived(catchUp)) {
      if (catchUp.purpose.equals(ROUND)) {
        bookmarks.put(catchUp.mirror, new Bookmark(tableSpool, catchUp.until(), feed.cursor()));
      } else {
        commit(links.of(catchUp.mirror), List.of(catchUp));
      }
    }
    return true;
  }

  private void commit(SinkLink link) {
    List<CatchUp> round =
        requireNonNull(rounds.get(link)).stream().filter(CatchUp::isReplaying).toList();
    if (round.stream().allMatch(SpoolReader::hasArrived)) {
      rounds.remove(link);
      commit(link, round);
    }
  }

  private void commit(SinkLink link, List<CatchUp> arrived) {
    List<CatchUpCommit> commits =
        arrived.isEmpty() ? List.of() : catchUps.arrive(arrived, arrived.get(0).until());
    commits.forEach(commit -> link.moment.drop(commit.table()));
    if (!commits.isEmpty()) {
      link.commit(null, commits);
    }
  }
}
