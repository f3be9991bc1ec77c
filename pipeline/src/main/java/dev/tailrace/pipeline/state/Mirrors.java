package dev.tailrace.pipeline.state;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.Survey;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Every mirror of a pipeline. Keeps each one's lifecycle, stamp and place in the ledger in step.
 */
public final class Mirrors {
  private static final Logger LOG = LoggerFactory.getLogger(Mirrors.class);

  private final Ledger ledger = new Ledger();
  private final SortedMap<Mirror, TableLifecycle> lifecycles = new TreeMap<>();
  private final Map<Mirror, Stamp> stamps = new HashMap<>();
  private final Set<Mirror> recovered = new HashSet<>();
  private final Function<byte[], Position> positions;
  private final Consumer<Mirror> interrupted;
  private int changes;

  /**
   * Starts with no mirrors.
   *
   * @param interrupted told when a mirror's uncommitted changes, or its copy, are to be thrown away
   */
  public Mirrors(Function<byte[], Position> positions, Consumer<Mirror> interrupted) {
    this.positions = positions;
    this.interrupted = interrupted;
  }

  public Ledger ledger() {
    return ledger;
  }

  public Set<Mirror> all() {
    return Collections.unmodifiableSet(lifecycles.keySet());
  }

  public List<Mirror> in(String sink) {
    return all().stream().filter(mirror -> mirror.sink().equals(sink)).toList();
  }

  public TableLifecycle lifecycle(Mirror mirror) {
    return requireNonNull(lifecycles.get(mirror));
  }

  public TableState state(Mirror mirror) {
    return lifecycle(mirror).state();
  }

  public @Nullable Stamp stamp(Mirror mirror) {
    return stamps.get(mirror);
  }

  /** Counts changes of state, so that a caller can skip work while there are none. */
  public int changes() {
    return changes;
  }

  /** Takes in a sink's progress record, except for mirrors that this process knows better. */
  public void restore(String sink, Progress progress) {
    for (Progress.Entry entry : progress.tables()) {
      Mirror mirror = new Mirror(sink, entry.table());
      if (!lifecycles.containsKey(mirror)) {
        TableState state =
            entry.state() == TableState.COPYING ? TableState.NEEDS_COPY : entry.state();
        lifecycles.put(mirror, new TableLifecycle(state, entry.pause(), entry.reason()));
        ledger.restore(
            mirror, position(entry.committed()), position(entry.complete()), entry.holdsLog());
      }
    }
  }

  /** Takes in what the sink holds for a table now. */
  public void recover(Mirror mirror, Optional<Sink.Stored> stored) {
    changes++;
    boolean first = recovered.add(mirror);
    lifecycles.putIfAbsent(
        mirror, new TableLifecycle(TableState.NEEDS_COPY, null, "it is new to this sink"));
    Stamp stamp = stored.map(Sink.Stored::stamp).orElse(null);
    stamps.compute(mirror, (key, old) -> stamp);
    Position recorded = ledger.committed(mirror);
    Position own = stamp == null ? null : position(stamp.position());
    String altered = stored.map(Sink.Stored::altered).orElse(null);
    if (!ledger.recover(mirror, own)) {
      outdated(mirror, "the sink's table was dropped or rolled back");
    } else if (altered != null) {
      outdated(mirror, altered);
    } else if (first && state(mirror) == TableState.NEEDS_COPY && !Objects.equals(own, recorded)) {
      // An earlier process committed its copy after storing the progress record.
      lifecycle(mirror).copyStarted();
      lifecycle(mirror).copied();
    } else if (state(mirror) == TableState.NEEDS_COPY) {
      // An unconfirmed commit may have gone through, but the table is to be copied all the same.
      ledger.letGo(mirror);
    }
  }

  /** Compares every mirror with the source's catalog. */
  public void reconcile(Survey survey) {
    for (Mirror mirror : all()) {
      Shape shape = survey.shapes().get(mirror.table());
      String refusal = survey.refused().get(mirror.table());
      Stamp stamp = stamps.get(mirror);
      TableLifecycle lifecycle = lifecycle(mirror);
      if (refusal != null) {
        letGo(mirror, lifecycle.paused(TableLifecycle.Pause.REFUSED, refusal));
      } else if (shape == null) {
        letGo(mirror, lifecycle.gone());
      } else if (lifecycle.available()) {
        letGo(mirror, true);
      } else if (stamp != null && ledger.held(mirror) != null && !shape.equals(stamp.shape())) {
        letGo(mirror, lifecycle.shapeChanged(difference(stamp.shape(), shape)));
      }
    }
  }

  private static String difference(Shape old, Shape now) {
    List<String> names =
        Stream.concat(old.schema().columns().stream(), now.schema().columns().stream())
            .filter(
                column ->
                    !old.schema().columns().contains(column)
                        || !now.schema().columns().contains(column))
            .map(ColumnSpec::name)
            .distinct()
            .toList();
    return names.isEmpty()
        ? "its definition, storage or publication changed at the source"
        : "these columns changed: " + String.join(", ", names);
  }

  /** Has every mirror that is behind the source's oldest position copied again. */
  public void closeGaps(Optional<Position> oldest) {
    ledger
        .gaps(oldest)
        .forEach(mirror -> outdated(mirror, "the source no longer has the log after its position"));
  }

  public void outdated(Mirror mirror, String why) {
    letGo(mirror, lifecycle(mirror).outdated(why));
  }

  /** Applies an error that {@link ErrorPolicy#concernsTable concerns one table}. */
  public void fail(Mirror mirror, RuntimeException error) {
    String why = String.valueOf(error.getMessage());
    switch (ErrorPolicy.actionFor(error)) {
      case PAUSE -> pause(mirror, TableLifecycle.Pause.FAULT, why);
      case COPY_AGAIN -> outdated(mirror, why);
      // Unless it has left the stream since, and so may be in the middle of a copy.
      case REPLAY -> {
        if (ledger.attached().contains(mirror)) {
          LOG.info("{}: reading its changes again: {}", mirror, why);
          detach(mirror);
        }
      }
      case RETRY, STOP -> throw error;
    }
  }

  public void pause(Mirror mirror, TableLifecycle.Pause by, String why) {
    note(mirror, lifecycle(mirror).paused(by, why));
    detach(mirror);
  }

  public void resume(Mirror mirror) {
    note(mirror, lifecycle(mirror).resumed(ledger.held(mirror) != null));
  }

  public void resync(Mirror mirror) {
    ledger.forget(mirror);
    letGo(mirror, lifecycle(mirror).resynced());
  }

  /** Takes the mirror off the stream. It keeps its place, and rejoins in a replay. */
  public void detach(Mirror mirror) {
    changes++;
    lifecycle(mirror).detached();
    ledger.detach(mirror);
    interrupted.accept(mirror);
  }

  public void copyStarted(Mirror mirror, Position now) {
    ledger.reserve(mirror, now);
    note(mirror, lifecycle(mirror).copyStarted());
  }

  public void replaced(Mirror mirror, Stamp stamp, Position at) {
    stamps.put(mirror, stamp);
    ledger.replaced(mirror, at);
    if (lifecycle(mirror).copied()) {
      changes++;
      LOG.info("{}: copied {} rows", mirror, stamp.rows());
    }
  }

  /**
   * The sink has committed up to a barrier.
   *
   * @param written the new stamp, if the table had changes
   */
  public void reached(Mirror mirror, Position barrier, @Nullable Stamp written, boolean caughtUp) {
    if (written != null) {
      stamps.put(mirror, written);
    }
    ledger.reached(mirror, barrier, written != null);
    if (caughtUp && ledger.attached().contains(mirror)) {
      lifecycle(mirror).caughtUp();
    }
  }

  public Progress progress(String sink) {
    return new Progress(Progress.VERSION, in(sink).stream().map(this::entry).toList());
  }

  private Progress.Entry entry(Mirror mirror) {
    TableLifecycle lifecycle = lifecycle(mirror);
    return new Progress.Entry(
        mirror.table(),
        lifecycle.state(),
        lifecycle.pause(),
        lifecycle.reason(),
        text(ledger.committed(mirror)),
        text(ledger.complete(mirror)),
        ledger.held(mirror) != null);
  }

  public void saved(String sink, Progress progress) {
    for (Progress.Entry entry : progress.tables()) {
      Position complete = position(entry.complete());
      if (complete != null) {
        ledger.durable(new Mirror(sink, entry.table()), complete);
      }
    }
  }

  private void letGo(Mirror mirror, boolean stateChanged) {
    note(mirror, stateChanged);
    if (stateChanged || ledger.held(mirror) != null) {
      ledger.letGo(mirror);
      detach(mirror);
    }
  }

  private void note(Mirror mirror, boolean stateChanged) {
    if (!stateChanged) {
      return;
    }
    changes++;
    TableLifecycle now = lifecycle(mirror);
    switch (now.state()) {
      case PAUSED -> LOG.warn("{}: paused: {}", mirror, now.reason());
      case COPYING -> LOG.info("{}: copying, because {}", mirror, now.reason());
      case GONE -> LOG.info("{}: gone: {}", mirror, now.reason());
      case CATCHING_UP -> LOG.info("{}: going on", mirror);
      case NEEDS_COPY, STREAMING -> {}
    }
  }

  private @Nullable Position position(@Nullable String text) {
    return text == null ? null : positions.apply(HexFormat.of().parseHex(text));
  }

  private static @Nullable String text(@Nullable Position position) {
    return position == null ? null : Json.text(position);
  }
}
