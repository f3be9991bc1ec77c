package dev.tailrace.pipeline.runtime.offline;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.CatalogScan;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.runtime.delivery.Destination;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.TableSpool;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.TableLifecycle;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.state.Verified;
import dev.tailrace.pipeline.transform.Planner;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Binds the sinks to a new server that has the same rows, with no copy. No pipeline may be running.
 * A run that is cut short is finished by the next.
 */
public final class Reattachment {
  private static final String WHY =
      "it was not drained, or had other columns, when it was bound to a new server";

  private final Source source;
  private final Planner planner;
  private final Spool spool;
  private final Map<Destination, Progress> sinks = new LinkedHashMap<>();

  /** Reads every sink. */
  public Reattachment(Source source, Planner planner, List<Destination> destinations, Spool spool) {
    if (source.exactSnapshots().isEmpty()) {
      throw new Fault.Usage(
          "This source cannot be reattached, since its snapshots have no position in its log.");
    }
    this.source = source;
    this.planner = planner;
    this.spool = spool;
    destinations.forEach(
        sink ->
            sink.sink()
                .open()
                .map(Progress::decode)
                .ifPresent(progress -> sinks.put(sink, progress)));
    sinks.values().stream()
        .flatMap(progress -> Stream.ofNullable(progress.lineage()))
        .forEach(planner::restore);
    if (entries().findAny().isEmpty()) {
      throw new Fault.Usage("This pipeline has no tables yet. Run it instead.");
    }
  }

  private Stream<Progress.Entry> entries() {
    return sinks.values().stream().flatMap(progress -> progress.tables().stream());
  }

  /** Returns false, and changes nothing, if the source can go on from where the sinks are. */
  public boolean run(long nowMillis) {
    source.prepare();
    spool.open();
    if (isAttached()) {
      return false;
    }
    sinks.forEach(
        (sink, progress) ->
            progress
                .tables()
                .forEach(
                    entry ->
                        sink.perTable()
                            .stored(entry.table())
                            .ifPresent(stored -> planner.precedents.add(stored.stamp().shape()))));
    CatalogScan scan = source.discover();
    planner.scanned(scan);
    Set<TableId> tables =
        entries()
            .filter(entry -> entry.state().isLive())
            .map(Progress.Entry::table)
            .filter(scan.shapes()::containsKey)
            .collect(toSet());
    if (tables.isEmpty()) {
      throw new Fault.Fatal("This database has none of the mirrored tables. Check source.url.");
    }
    Map<TableId, Shape> shapes = new HashMap<>();
    Position position;
    try (Snapshot snapshot = source.snapshot(tables)) {
      position = snapshot.commit().position();
      for (TableId table : tables) {
        shapes.put(table, snapshot.plan(table).shape());
        snapshot.prepare(table, true, (rows, bytes) -> {});
      }
    }
    // Its positions are the old server's.
    spool.clear();
    sinks.forEach(
        (sink, progress) ->
            sink.sink()
                .store(
                    new Progress(
                            Progress.VERSION,
                            progress.tables().stream()
                                .map(
                                    entry ->
                                        bind(
                                            sink,
                                            entry,
                                            // Nothing could show later that a changelog lacks its
                                            // last changes.
                                            (progress.drained() || sink.mode() == Mode.MIRROR)
                                                ? Optional.ofNullable(shapes.get(entry.table()))
                                                    .flatMap(shape -> shape.forSink(sink.name()))
                                                    .orElse(null)
                                                : null,
                                            position,
                                            nowMillis))
                                .toList(),
                            planner.lineage(),
                            progress.drained(),
                            progress.verifyCredit())
                        .encode()));
    return true;
  }

  private boolean isAttached() {
    List<Progress.Entry> holding = entries().filter(Progress.Entry::holdsLog).toList();
    try {
      source.checkHistory(
          Stream.concat(
                  holding.stream().map(this::complete),
                  spool.tableSpools().stream().map(TableSpool::until))
              .toList());
    } catch (Fault.Fatal otherServer) {
      return false;
    }
    return source
        .log()
        .flatMap(Source.Log::oldest)
        .filter(
            oldest ->
                holding.stream()
                    .allMatch(entry -> spool.reaches(entry.table(), complete(entry), oldest)))
        .isPresent();
  }

  private Position complete(Progress.Entry entry) {
    return Json.position(requireNonNull(entry.complete()), source::position);
  }

  private Progress.Entry bind(
      Destination sink,
      Progress.Entry entry,
      @Nullable Shape shape,
      Position position,
      long nowMillis) {
    Optional<Sink.Stored> stored = sink.perTable().stored(entry.table());
    Stamp old =
        stored.filter(found -> found.altered() == null).map(Sink.Stored::stamp).orElse(null);
    if (old == null
        || shape == null
        || !entry.state().isLive()
        || !old.shape().schema().equals(shape.schema())
        || !Objects.equals(old.shape().mapping(), shape.mapping())) {
      return unbound(
          entry, stored.map(found -> found.stamp().position()).orElse(null), sink.mode());
    }
    Integer era =
        old.era() == null
            ? null
            : old.era()
                + (position.label().compareTo(old.position(source::position).label()) > 0 ? 0 : 1);
    Stamp next =
        new Stamp(
                old.version(),
                Json.text(position),
                shape,
                old.rows(),
                era,
                old.exposure(),
                old.omissions(),
                old.changes(),
                old.contents())
            .as(shape, Stamp.Change.of("the source is a new server", "reattached with no copy"));
    Outcome outcome = sink.perTable().commit(List.of(new TableCommit(old, next, List.of()))).get(0);
    if (!(outcome instanceof Outcome.Done)) {
      RuntimeException cause =
          outcome instanceof Outcome.Failed failed
              ? failed.cause()
              : ((Outcome.Unknown) outcome).cause();
      throw new Fault.Transient(
          "Sink " + sink.name() + ": " + cause.getMessage() + ". Run this command again.", cause);
    }
    return new Progress.Entry(
        entry.table(),
        shape.refreshed() ? TableState.REFRESHING : TableState.CATCHING_UP,
        null,
        null,
        next.position(),
        next.position(),
        !shape.refreshed(),
        false,
        false,
        null,
        sink.store().isPresent() ? new Verified(Verified.Outcome.UNVERIFIED, nowMillis, 0) : null,
        entry.repaired(),
        entry.freshAt());
  }

  /** It has no standing at the new server. */
  private static Progress.Entry unbound(
      Progress.Entry entry, @Nullable String committed, Mode mode) {
    boolean stays =
        entry.state() == TableState.GONE
            || entry.pause() == TableLifecycle.Pause.GAP
            || (entry.pause() == TableLifecycle.Pause.USER && mode == Mode.MIRROR);
    boolean gap = mode == Mode.CHANGELOG && committed != null;
    return new Progress.Entry(
        entry.table(),
        stays ? entry.state() : gap ? TableState.PAUSED : TableState.NEEDS_COPY,
        stays ? entry.pause() : gap ? TableLifecycle.Pause.GAP : null,
        stays
            ? entry.reason()
            : gap
                ? "the changelog has a gap: "
                    + WHY
                    + ". `tailrace resync` goes on past it, with a new copy."
                : WHY,
        committed,
        null,
        false,
        entry.resync(),
        entry.cutOff(),
        null,
        null,
        entry.repaired(),
        entry.freshAt());
  }
}
