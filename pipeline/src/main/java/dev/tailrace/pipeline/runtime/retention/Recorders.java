package dev.tailrace.pipeline.runtime.retention;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.ColumnMapping;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Unseen;
import dev.tailrace.pipeline.runtime.source.CatalogWatch;
import dev.tailrace.pipeline.spool.Layout;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.TableSpool;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.transform.Planner;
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
public final class Recorders {
  private static final Logger LOG = LoggerFactory.getLogger(Recorders.class);
  // Each try reads the log again, which holds up the other tables.
  private static final long RETRY_MILLIS = 10_000;

  private final Source source;
  private final Mirrors mirrors;
  private final CatalogWatch catalog;
  private final CatchUps catchUps;
  private final Planner planner;
  private final Spool spool;
  private final Map<TableId, Recorder> byTable = new TreeMap<>();
  private final Map<TableSpool, TableSpool.End> caughtUp = new LinkedHashMap<>();
  private @Nullable String full;
  private long roomWanted;
  private long retryAt;
  private long now;
  private boolean syncDue;
  private boolean changed;
  private List<Recorder> ready = List.of();

  Recorders(
      Mirrors mirrors, CatalogWatch catalog, CatchUps catchUps, Planner planner, Spool spool) {
    this.source = mirrors.source();
    this.mirrors = mirrors;
    this.catalog = catalog;
    this.catchUps = catchUps;
    this.planner = planner;
    this.spool = spool;
  }

  /** Has just these tables' spools go on. */
  void tend(Set<TableId> wanted, long nowMillis) {
    now = nowMillis;
    changed = true;
    for (Recorder recorder : List.copyOf(byTable.values())) {
      if (!wanted.contains(recorder.tableSpool.table()) || !spool.has(recorder.tableSpool)) {
        stop(recorder);
        byTable.remove(recorder.tableSpool.table());
      }
    }
    wanted.forEach(
        table ->
            spool
                .tableSpool(table)
                .ifPresent(
                    tableSpool ->
                        byTable.computeIfAbsent(
                            table, none -> new Recorder(tableSpool, this, spool))));
    if (full != null && (byTable.isEmpty() || (now >= retryAt && spool.room() > roomWanted))) {
      full = null;
    }
  }

  private void stop(Recorder recorder) {
    catchUps.cancel(recorder.owner());
    recorder.detach();
  }

  @Nullable Shape scanned(TableId table) {
    return mirrors.scanned(table);
  }

  @Nullable Shape firstShape(TableId table) {
    return catalog.firstShape(table);
  }

  Layout layout(Shape shape, boolean assumed) {
    return Layout.of(shape, assumed, source, planner);
  }

  Layout layout(Shape earlier, ColumnMapping mapping, Shape read) {
    return Layout.of(earlier, mapping, read, source, planner);
  }

  Layout asLogged(Shape shape) {
    return Layout.asLogged(shape, planner);
  }

  /** Why a table's spool cannot go on. */
  Optional<String> obstacle(TableId table) {
    return Optional.ofNullable(full)
        .or(() -> catalog.withheld(table))
        .or(() -> withheldFromOne(table))
        .or(
            () ->
                Optional.ofNullable(byTable.get(table))
                    .flatMap(recorder -> recorder.obstacle(scanned(table))));
  }

  /** A sink that still holds the log would find nothing of its own in the spool. */
  private Optional<String> withheldFromOne(TableId table) {
    return Stream.ofNullable(scanned(table))
        .flatMap(shape -> shape.variants().entrySet().stream())
        .filter(
            sink -> {
              Mirror mirror = new Mirror(sink.getKey(), table);
              return sink.getValue().schema() == null
                  && mirrors.all().contains(mirror)
                  && mirrors.owesChanges(mirror);
            })
        .map(sink -> "in sink " + sink.getKey() + ", " + sink.getValue().obstacle())
        .findFirst();
  }

  /** Whether a table's spool is going on. */
  boolean records(TableId table) {
    return Optional.ofNullable(byTable.get(table))
            .filter(recorder -> spool.has(recorder.tableSpool))
            .isPresent()
        && obstacle(table).isEmpty();
  }

  private Stream<Recorder> working() {
    return byTable.values().stream().filter(recorder -> records(recorder.tableSpool.table()));
  }

  private boolean fits(Recorder recorder) {
    return recorder.fits(scanned(recorder.tableSpool.table()), mirrors.reconciler());
  }

  private Stream<Recorder> waiting() {
    return working()
        .filter(recorder -> !recorder.attached() && catchUps.of(recorder.owner()).isEmpty());
  }

  /** Those that want the stream, and are not on it. */
  public List<Recorder> ready() {
    if (changed) {
      ready =
          waiting()
              .filter(recorder -> !recorder.tableSpool.end().gone() && fits(recorder))
              .toList();
    }
    return ready;
  }

  public boolean anyAttached() {
    return byTable.values().stream().anyMatch(Recorder::attached);
  }

  /** Whether every table's spool that can go on has come this far. */
  public boolean reached(Position position) {
    return working().allMatch(recorder -> recorder.tableSpool.until().covers(position));
  }

  public void attach(Recorder recorder, Shape shape) {
    recorder.attach(layout(shape, false));
    changed = true;
  }

  /** The stream has ended. */
  public void detachAll() {
    byTable.values().forEach(Recorder::detach);
    caughtUp.clear();
    changed = true;
  }

  /** Has those catch up whose table has changed. */
  void step() {
    if (changed) {
      waiting()
          .filter(recorder -> !fits(recorder))
          .toList()
          .forEach(recorder -> catchUps.start(recorder.owner(), recorder));
      var unused = ready();
      changed = false;
    }
  }

  /** For a recorder. */
  void write(TableSpool tableSpool, Batch batch, Layout layout) {
    try {
      if (spool.has(tableSpool)) {
        spool.append(tableSpool, batch, layout, Unseen.last(batch));
      }
    } catch (Spool.Full e) {
      stopAll(e, batch.logicalBytes());
    }
  }

  /** For a recorder that has left the stream. */
  void touch() {
    changed = true;
  }

  /** For a recorder whose catch-up has come to its end. */
  void caughtUp(TableSpool tableSpool, TableSpool.End end) {
    caughtUp.put(tableSpool, end);
    changed = true;
  }

  /** Asks for a barrier, and a sync at it. */
  void syncSoon() {
    syncDue = working().findAny().isPresent();
  }

  public boolean syncDue() {
    return syncDue;
  }

  /** At a barrier, after its catalog scan and its catch-ups. */
  public void reached(Position barrier, boolean mustSync) {
    boolean due = mustSync || syncDue || !caughtUp.isEmpty();
    Map<TableSpool, TableSpool.End> ends = new LinkedHashMap<>(caughtUp);
    caughtUp.clear();
    for (Recorder recorder : byTable.values()) {
      TableSpool tableSpool = recorder.tableSpool;
      if (ends.containsKey(tableSpool) || catchUps.of(recorder.owner()).isPresent()) {
        continue;
      }
      if (!records(tableSpool.table()) || !fits(recorder)) {
        recorder.detach();
      } else if ((recorder.attached() || tableSpool.end().gone())
          && !tableSpool.until().covers(barrier)) {
        ends.put(
            tableSpool,
            new TableSpool.End(
                barrier,
                requireNonNullElse(
                    scanned(tableSpool.table()), requireNonNull(tableSpool.end().shape())),
                tableSpool.end().gone()));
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
    caughtUp.clear();
    full = cause.getMessage();
    roomWanted = before - spool.bytes() + refused + spool.pieceBytes();
    retryAt = now + RETRY_MILLIS;
  }
}
