package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.Trail;
import dev.tailrace.pipeline.state.Ledger;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Everybody who needs a table's changes after some position, from the log or from the spool. */
final class Claims {
  /**
   * One need.
   *
   * @param owner for an unfinished copy, it names no sink
   * @param shape the table's at that position, if it is known
   * @param still whether it is not about to take changes from the stream
   * @param yields whether it may give the changes up, and be copied instead
   */
  record Claim(
      Mirror owner, Position position, @Nullable Shape shape, boolean still, boolean yields) {}

  private final Mirrors mirrors;
  private final SinkLinks links;
  private final SourceWatch watch;
  private final CopySchedule copies;
  private final CopyRecords records;
  private final Bridges bridges;
  private final Spool spool;
  // Until it has reported on them all, a sink may have any table that it selects, also one that has
  // gone since.
  private final Map<Mirror, Boolean> unread = new TreeMap<>();
  private final Set<String> read = new HashSet<>();

  Claims(
      Mirrors mirrors,
      SinkLinks links,
      SourceWatch watch,
      CopySchedule copies,
      CopyRecords records,
      Bridges bridges,
      Spool spool) {
    this.mirrors = mirrors;
    this.links = links;
    this.watch = watch;
    this.copies = copies;
    this.records = records;
    this.bridges = bridges;
    this.spool = spool;
  }

  /** Takes the earliest position that the log has. */
  List<Claim> all(Position oldest) {
    List<Claim> claims = new ArrayList<>();
    mirrors.all().forEach(mirror -> of(mirror).ifPresent(claims::add));
    claims.addAll(outsideTheLedger(oldest));
    return claims;
  }

  private Optional<Claim> of(Mirror mirror) {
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
          new Claim(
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
                new Claim(
                    mirror,
                    position,
                    taken == null ? null : taken.shape(),
                    copy == null || taken != null,
                    yields));
  }

  private boolean standsStill(Mirror mirror) {
    return !mirrors.ledger().attached().contains(mirror)
        && !bridges.isMoving(mirror)
        && (!mirrors.state(mirror).follows()
            || !links.of(mirror).available()
            || mirrors.detours().isAway(mirror));
  }

  /** Those of unfinished copies, and of sinks that are yet to be read. */
  List<Claim> outsideTheLedger(Position oldest) {
    List<Claim> claims = new ArrayList<>();
    records
        .standing()
        .forEach(
            record ->
                claims.add(
                    new Claim(
                        new Mirror("", record.shape().table()),
                        records.start(record),
                        record.shape(),
                        true,
                        true)));
    for (SinkLink link : links.all()) {
      if (!read.contains(link.name)) {
        Stream.concat(
                watch.tables(link).stream(),
                link.everLoaded() ? Stream.empty() : spool.trails().stream().map(Trail::table))
            .forEach(table -> unread.putIfAbsent(new Mirror(link.name, table), true));
        unread.keySet().removeIf(mirrors.all()::contains);
        if (link.everLoaded()
            && watch.tables(link).stream()
                .noneMatch(table -> unread.containsKey(new Mirror(link.name, table)))) {
          read.add(link.name);
          unread.keySet().removeIf(mirror -> mirror.sink().equals(link.name));
        }
      }
    }
    unread.forEach(
        (mirror, claiming) -> {
          if (claiming) {
            claims.add(
                new Claim(
                    mirror,
                    spool.trail(mirror.table()).map(Trail::from).orElse(oldest),
                    null,
                    true,
                    !mirrors.isChangelog(mirror)));
          }
        });
    return claims;
  }

  /** Whether spooled changes, which have been through the rules, are of use to it. */
  boolean canSpool(Claim claim) {
    Shape shape = claim.shape();
    return !claim.owner().sink().isEmpty()
        || (shape != null && shape.input().key().stream().allMatch(shape::shows));
  }

  /** Gives up a claim that yields. */
  void letGo(Claim claim, String why) {
    Mirror owner = claim.owner();
    if (owner.sink().isEmpty()) {
      records.forgo(owner.table());
    } else if (unread.containsKey(owner)) {
      unread.put(owner, false);
    } else {
      mirrors.outdated(owner, why);
    }
  }
}
