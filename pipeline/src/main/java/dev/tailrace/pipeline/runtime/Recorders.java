package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Passage;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.spool.Layout;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.Trail;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.pipeline.transform.ShapeChange;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The spool's way in: one {@link Recorder} for each table that is being spooled. All stop when it
 * is full.
 */
final class Recorders {
  private static final Logger LOG = LoggerFactory.getLogger(Recorders.class);
  // Each try reads the log again, which holds up the other tables.
  private static final long RETRY_MILLIS = 10_000;

  private final Source source;
  private final Mirrors mirrors;
  private final SourceWatch watch;
  private final Bridges bridges;
  private final Planner planner;
  private final Spool spool;
  private final Map<TableId, Recorder> byTable = new TreeMap<>();
  private final Map<Trail, Trail.End> crossed = new LinkedHashMap<>();
  private @Nullable String full;
  private long roomWanted;
  private long retryAt;
  private long now;
  private boolean syncDue;
  private boolean changed;
  private List<Recorder> ready = List.of();

  Recorders(
      Source source,
      Mirrors mirrors,
      SourceWatch watch,
      Bridges bridges,
      Planner planner,
      Spool spool) {
    this.source = source;
    this.mirrors = mirrors;
    this.watch = watch;
    this.bridges = bridges;
    this.planner = planner;
    this.spool = spool;
  }

  /** Has just these tables' trails go on. */
  void tend(Set<TableId> wanted, long nowMillis) {
    now = nowMillis;
    changed = true;
    for (Recorder recorder : List.copyOf(byTable.values())) {
      if (!wanted.contains(recorder.trail.table()) || !spool.has(recorder.trail)) {
        stop(recorder);
        byTable.remove(recorder.trail.table());
      }
    }
    wanted.forEach(
        table ->
            spool
                .trail(table)
                .ifPresent(
                    trail ->
                        byTable.computeIfAbsent(table, none -> new Recorder(trail, this, spool))));
    if (full != null && (byTable.isEmpty() || (now >= retryAt && spool.room() > roomWanted))) {
      full = null;
    }
  }

  private void stop(Recorder recorder) {
    bridges.cancel(recorder.owner());
    recorder.detach();
  }

  @Nullable Shape surveyed(TableId table) {
    return mirrors.surveyed(table);
  }

  Layout asLogged(Shape shape) {
    return Layout.asLogged(shape, planner);
  }

  /** Why a table's trail cannot go on. */
  Optional<String> obstacle(TableId table) {
    return Optional.ofNullable(full)
        .or(() -> watch.withheld(table))
        .or(
            () ->
                Optional.ofNullable(byTable.get(table))
                    .flatMap(recorder -> recorder.obstacle(surveyed(table))));
  }

  /** Whether a table's trail is going on. */
  boolean records(TableId table) {
    return Optional.ofNullable(byTable.get(table))
            .filter(recorder -> spool.has(recorder.trail))
            .isPresent()
        && obstacle(table).isEmpty();
  }

  private Stream<Recorder> working() {
    return byTable.values().stream().filter(recorder -> records(recorder.trail.table()));
  }

  private boolean fits(Recorder recorder) {
    return recorder.fits(surveyed(recorder.trail.table()), mirrors.reconciler());
  }

  private Stream<Recorder> waiting() {
    return working().filter(recorder -> !recorder.attached() && !bridges.has(recorder.owner()));
  }

  /** Those that want the stream, and are not on it. */
  List<Recorder> ready() {
    if (changed) {
      ready = waiting().filter(recorder -> !recorder.trail.end().gone() && fits(recorder)).toList();
    }
    return ready;
  }

  boolean anyAttached() {
    return byTable.values().stream().anyMatch(Recorder::attached);
  }

  /** Whether every trail that can go on has come this far. */
  boolean reached(Position position) {
    return working().allMatch(recorder -> recorder.trail.until().covers(position));
  }

  void attach(Recorder recorder, Shape shape) {
    recorder.attach(Layout.of(shape, false, source, planner));
    changed = true;
  }

  /** The stream has ended. */
  void detachAll() {
    byTable.values().forEach(Recorder::detach);
    crossed.clear();
    changed = true;
  }

  /**
   * Gives a bridge to those whose table has changed. As for a mirror, the catalog must be the same
   * on both sides of its end.
   */
  void step() {
    if (!changed) {
      return;
    }
    if (unfitting().isEmpty()) {
      var unused = ready();
      changed = false;
      return;
    }
    watch.checkCatalog();
    Position until = source.now();
    Map<Recorder, Optional<Shape>> shapes = new LinkedHashMap<>();
    Map<Recorder, Bridge> planned = new HashMap<>();
    for (Recorder recorder : unfitting()) {
      shapes.put(recorder, Optional.ofNullable(surveyed(recorder.trail.table())));
      plan(recorder, until).ifPresent(bridge -> planned.put(recorder, bridge));
    }
    watch.checkCatalog();
    shapes.forEach(
        (recorder, shape) -> {
          if (planned.containsKey(recorder)
              && records(recorder.trail.table())
              && shape.equals(Optional.ofNullable(surveyed(recorder.trail.table())))) {
            bridges.add(requireNonNull(planned.get(recorder)));
          }
        });
  }

  private List<Recorder> unfitting() {
    return waiting().filter(recorder -> !fits(recorder)).toList();
  }

  private Optional<Bridge> plan(Recorder recorder, Position until) {
    Trail trail = recorder.trail;
    Shape earlier = trail.end().shape();
    Shape later = surveyed(trail.table());
    if (later != null && !trail.end().gone() && !recorder.isRefuted(later)) {
      if (earlier == null) {
        return Optional.of(
            recorder.bridge(
                new Bridge.Course(later, null, null),
                Layout.of(later, true, source, planner),
                until,
                later));
      }
      Passage passage =
          source
              .passage(earlier, trail.until(), later, until)
              .filter(Passage::isInCatalog)
              .orElse(null);
      Shape read =
          passage == null
              ? null
              : ShapeChange.of(earlier, later, passage, Mode.CHANGELOG)
                  .map(ShapeChange::read)
                  .orElse(null);
      if (passage != null && read != null) {
        return Optional.of(
            recorder.bridge(
                new Bridge.Course(read, passage, null),
                Layout.of(earlier, passage, read, source, planner),
                until,
                later));
      }
    }
    Shape known =
        earlier != null ? earlier : later != null ? later : watch.firstShape(trail.table());
    if (known == null) {
      recorder.block("it is gone, and only its sink knows what it was");
      return Optional.empty();
    }
    return Optional.of(
        recorder.bridge(
            new Bridge.Course(known, null, new Bridge.AsLogged(until, later, true)),
            null,
            until,
            later));
  }

  /** For a recorder. */
  void write(Trail trail, Batch batch, Layout layout) {
    try {
      if (spool.has(trail)) {
        spool.append(trail, batch, layout, Unseen.last(batch));
      }
    } catch (Spool.Full e) {
      stopAll(e, batch.logicalBytes());
    }
  }

  /** For a recorder that has left the stream. */
  void touch() {
    changed = true;
  }

  /** For a recorder whose bridge has come to its end. */
  void crossed(Trail trail, Trail.End end) {
    crossed.put(trail, end);
  }

  /** Asks for a barrier, and a sync at it. */
  void syncSoon() {
    syncDue = working().findAny().isPresent();
  }

  boolean syncDue() {
    return syncDue;
  }

  /** At a barrier, after its look at the catalog and its bridges. */
  void reached(Position barrier, boolean mustSync) {
    boolean due = mustSync || syncDue || !crossed.isEmpty();
    Map<Trail, Trail.End> ends = new LinkedHashMap<>(crossed);
    crossed.clear();
    for (Recorder recorder : byTable.values()) {
      Trail trail = recorder.trail;
      if (ends.containsKey(trail) || bridges.has(recorder.owner())) {
        continue;
      }
      if (!records(trail.table()) || !fits(recorder)) {
        recorder.detach();
      } else if ((recorder.attached() || trail.end().gone()) && !trail.until().covers(barrier)) {
        ends.put(
            trail,
            new Trail.End(
                barrier,
                requireNonNullElse(surveyed(trail.table()), requireNonNull(trail.end().shape())),
                trail.end().gone()));
      }
    }
    syncDue = false;
    try {
      if (due && !ends.isEmpty()) {
        spool.commit(ends);
      }
    } catch (Spool.Full e) {
      stopAll(e, 0);
    }
  }

  private void stopAll(Spool.Full cause, long refused) {
    LOG.warn("Spooling stops: {}.", cause.getMessage());
    long before = spool.bytes();
    byTable.values().forEach(this::stop);
    crossed.clear();
    full = cause.getMessage();
    roomWanted = before - spool.bytes() + refused + spool.pieceBytes();
    retryAt = now + RETRY_MILLIS;
  }
}
