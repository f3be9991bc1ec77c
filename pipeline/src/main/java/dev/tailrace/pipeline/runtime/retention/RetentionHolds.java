package dev.tailrace.pipeline.runtime.retention;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.CopySchedule;
import dev.tailrace.pipeline.runtime.copy.CopyRecords;
import dev.tailrace.pipeline.runtime.copy.CopyTarget;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.source.CatalogWatch;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.TableSpool;
import dev.tailrace.pipeline.state.Ledger;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Everybody who needs a table's changes after some position, from the log or from the spool. */
final class RetentionHolds {
  static final String RELEASED = "its changes fit neither log_budget nor the spool";

  /**
   * One need.
   *
   * @param owner for an unfinished copy, it names no sink
   * @param shape the table's at that position, if it is known
   * @param still whether it is not about to take changes from the stream
   * @param yields whether it may give the changes up, and be copied instead
   */
  record Hold(
      Mirror owner, Position position, @Nullable Shape shape, boolean still, boolean yields) {}

  private final Mirrors mirrors;
  private final SinkLinks links;
  private final CatalogWatch catalog;
  private final CopySchedule copies;
  private final CopyRecords records;
  private final CatchUps catchUps;
  private final Spool spool;
  // What sinks may have, and have not reported on yet.
  private final Set<Mirror> unread = new TreeSet<>();
  private final Set<String> listed = new HashSet<>();
  private final Set<Mirror> brokenOff = new HashSet<>();

  RetentionHolds(
      Mirrors mirrors,
      SinkLinks links,
      CatalogWatch catalog,
      CopySchedule copies,
      CatchUps catchUps,
      Spool spool) {
    this.mirrors = mirrors;
    this.links = links;
    this.catalog = catalog;
    this.copies = copies;
    this.records = copies.records;
    this.catchUps = catchUps;
    this.spool = spool;
  }

  /** Takes the earliest position that the log has. */
  List<Hold> all(Position oldest) {
    List<Hold> holds = new ArrayList<>();
    mirrors.all().forEach(mirror -> of(mirror).ifPresent(holds::add));
    holds.addAll(outsideTheLedger(oldest));
    return holds;
  }

  private Optional<Hold> of(Mirror mirror) {
    Ledger ledger = mirrors.ledger();
    CopyTarget copy = copies.running(mirror);
    CopyTarget.Taken taken = copy == null ? null : copy.taken();
    if (taken != null && ledger.reserved(mirror) != null) {
      ledger.reserve(mirror, taken.commit().position());
    }
    Position held = ledger.held(mirror);
    Position reserved = ledger.reserved(mirror);
    boolean yields = !mirrors.isChangelog(mirror) || (held == null && copy != null);
    if (held != null) {
      return Optional.of(
          new Hold(
              mirror,
              held,
              requireNonNull(mirrors.stamp(mirror)).shape(),
              standsStill(mirror),
              yields));
    }
    // Until its snapshot is made, nobody knows where a copy will go on from.
    return Optional.ofNullable(reserved)
        .map(
            position ->
                new Hold(
                    mirror,
                    position,
                    taken == null ? null : taken.shape(),
                    copy == null || taken != null,
                    yields));
  }

  private boolean standsStill(Mirror mirror) {
    return !mirrors.ledger().attached().contains(mirror)
        && !catchUps.isMoving(mirror)
        && (!mirrors.state(mirror).follows()
            || !links.of(mirror).available()
            || mirrors.isAway(mirror));
  }

  /** Those of unfinished copies, and of sinks that are yet to be read. */
  List<Hold> outsideTheLedger(Position oldest) {
    List<Hold> holds = new ArrayList<>();
    records
        .standing()
        .forEach(
            record ->
                holds.add(
                    new Hold(
                        new Mirror("", record.shape().table()),
                        records.start(record),
                        record.firstShape(),
                        true,
                        true)));
    for (SinkLink link : links.all()) {
      if (catalog.everScanned() && listed.add(link.name)) {
        Stream.concat(
                catalog.earlierTables(link).stream(),
                spool.tableSpools().stream().map(TableSpool::table))
            .forEach(table -> unread.add(new Mirror(link.name, table)));
      }
    }
    // Once it answers, a sink is asked about all that it selects.
    unread.removeIf(
        mirror ->
            mirrors.all().contains(mirror)
                || catalog.isWrittenOff(mirror.table())
                || (links.of(mirror).everLoaded() && !catalog.isDue(mirror)));
    unread.forEach(
        mirror ->
            holds.add(
                new Hold(
                    mirror,
                    spool.tableSpool(mirror.table()).map(TableSpool::from).orElse(oldest),
                    null,
                    true,
                    !mirrors.isChangelog(mirror))));
    return holds;
  }

  /** Whether spooled changes, which have been through the rules, are of use to it. */
  boolean canSpool(Hold hold) {
    Shape shape = hold.shape();
    return !hold.owner().sink().isEmpty()
        || (shape != null
            && !shape.varies()
            && shape.input().key().stream().allMatch(shape::isVerbatim));
  }

  /** Gives up a hold that yields. */
  void release(Hold hold) {
    Mirror owner = hold.owner();
    if (owner.sink().isEmpty()) {
      records.forgo(owner.table());
    } else if (!unread.remove(owner)) {
      // A copy that was broken off twice would only read the source again and again.
      boolean futile = copies.running(owner) != null && !brokenOff.add(owner);
      mirrors.giveUpLog(owner, RELEASED);
      if (futile) {
        brokenOff.remove(owner);
        mirrors.awaitConsent(
            owner,
            "The changes during its copy fit neither log_budget nor the spool. Raise one of them and restart, or run `tailrace resync` at a quieter time.");
      }
    }
  }
}
