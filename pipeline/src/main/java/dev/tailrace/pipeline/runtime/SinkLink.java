package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.transform.Planner;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The pipeline's end of one sink: whether it is up, and which answers its worker still owes. */
final class SinkLink {
  private static final Logger LOG = LoggerFactory.getLogger(SinkLink.class);

  // With no changes a barrier only moves positions on, which is not worth a look at the catalog
  // more often.
  private static final long QUIET_MILLIS = 1000;
  private static final long STALL_MILLIS = 10_000;

  final String name;
  final Destination destination;
  final Windows windows;
  final SinkWorker worker;
  private final Mirrors mirrors;
  private final ErrorPolicy errors;
  private final Planner planner;
  private final Set<TableId> loading = new HashSet<>();
  private boolean up;
  private boolean everLoaded;
  private int loads;
  private int commits;

  private long intervalStart;
  private boolean hasChanges;
  private boolean drained;
  private long obeyed;
  private long changes;
  private long movedAt;
  private boolean stalled;
  private boolean failedOnSource;
  private long lastLag;
  private int losses;
  private boolean committedSinceOpen;
  // Requests to store the progress record are numbered: the latest, the one under way, the last
  // done.
  private long saveWanted;
  private long saveSent;
  private long saveDone;
  private @Nullable Progress saved;
  private long lineageRevision;
  private long lineageTicket;

  SinkLink(
      Destination destination,
      Windows windows,
      SinkWorker worker,
      Mirrors mirrors,
      Planner planner,
      ErrorPolicy errors) {
    this.name = destination.name();
    this.destination = destination;
    this.planner = planner;
    this.windows = windows;
    this.worker = worker;
    this.mirrors = mirrors;
    this.errors = errors;
  }

  /** How many it has been sent. One that is sent again counts again. */
  long changes() {
    return changes;
  }

  boolean up() {
    return up;
  }

  /** Whether its mirrors may join a stream or a copy. */
  boolean available() {
    return up && !stalled;
  }

  /** Until a sink has been read once, nobody knows which log it needs. */
  boolean everLoaded() {
    return everLoaded;
  }

  boolean loading() {
    return loads > 0;
  }

  /**
   * Whether no answer is owed that could move a position which a copy or a stream starts from. A
   * sink that has failed or stalled gets neither, and so holds nobody up.
   */
  boolean atRest() {
    return (loads == 0 && commits == 0) || stalled || (!up && errors.lastError() != null);
  }

  /** Has the planner's lineage stored, if it has changed. */
  void saveLineage() {
    if (lineageRevision != planner.revision()) {
      lineageRevision = planner.revision();
      lineageTicket = saveSoon();
    }
  }

  boolean hasLineage() {
    return hasSaved(lineageTicket);
  }

  /** Whether the sink has stored all that the pipeline knows. */
  boolean settled() {
    return up && loads == 0 && commits == 0 && hasSaved(saveWanted);
  }

  @Nullable String lastError() {
    return stalled
        ? "it is slow to answer, so the stream goes on without it; it will catch up"
        : failedOnSource ? null : errors.lastError();
  }

  /** The source's error, if that is why the sink could not go on. */
  @Nullable String sourceError() {
    return (failedOnSource && !up) ? errors.lastError() : null;
  }

  boolean committing() {
    return commits > 0;
  }

  /** For how long its worker has been at one order. */
  long stuckFor(long now) {
    return now - movedAt;
  }

  /**
   * For when others wait: takes the mirrors off the stream if the sink has long been stuck in one
   * order.
   */
  void giveWayIfStuck(long now, Bridges bridges) {
    if (now - movedAt > STALL_MILLIS) {
      giveWay(now, bridges);
    }
  }

  /**
   * Told each time that the log has grown by some part of its budget: whether the sink has been
   * busy, and fallen further behind, twice running.
   */
  boolean losesGround(long lag) {
    losses = (lag > lastLag && (worker.busy() || commits > 0)) ? losses + 1 : 0;
    lastLag = lag;
    return losses >= 2;
  }

  /** Takes the mirrors off the stream until the sink has done what it has in hand. */
  void giveWay(long now, Bridges bridges) {
    if (!up) {
      return;
    }
    if (!stalled) {
      LOG.warn(
          "Sink {} is slow to answer. The stream goes on without it, and it will catch up.", name);
    }
    stalled = true;
    movedAt = now;
    windows.shed();
    for (Mirror mirror : mirrors.in(name)) {
      if (bridges.has(mirror) && mirrors.state(mirror) == TableState.COPYING) {
        mirrors.outdated(mirror, "the sink stalled during its last copy");
      } else if (mirrors.state(mirror).follows()) {
        mirrors.detach(mirror);
      }
    }
  }

  /**
   * Whether no order waits, so that a batch from the spool does not crowd the stream's out of
   * memory.
   */
  boolean hasRoom() {
    return !windows.anyWaits() && !worker.anyWaits();
  }

  void tend(long now) {
    if (!worker.busy() || worker.obeyed() != obeyed) {
      obeyed = worker.obeyed();
      movedAt = now;
    }
    if (stalled && !worker.busy() && loads == 0 && commits == 0) {
      stalled = false;
      mirrors.touch();
    }
    if (!up && loads == 0 && errors.mayTry(now)) {
      loads++;
      windows.send(new Order.Open(mirrors.in(name).stream().map(Mirror::table).collect(toSet())));
    }
    // With a commit under way the record would be out of date before it was stored.
    if (up && saveWanted > saveSent && saveSent == saveDone && commits == 0) {
      Progress progress = mirrors.progress(name, planner.lineage(), drained);
      saveSent = saveWanted;
      if (saved != null && progress.repeats(saved, now)) {
        saveDone = saveSent;
      } else {
        windows.send(new Order.Save(progress));
      }
    }
  }

  /** Asks the sink about those of the tables that it has not reported on. */
  void load(Set<TableId> tables) {
    Set<TableId> unknown =
        tables.stream()
            .filter(
                table ->
                    !mirrors.all().contains(new Mirror(name, table)) && !loading.contains(table))
            .collect(toSet());
    if (up && !unknown.isEmpty()) {
      loads++;
      loading.addAll(unknown);
      windows.send(new Order.Load(unknown));
    }
  }

  /** Takes over the batch. */
  void write(Batch batch, Shape shape) {
    hasChanges = true;
    drained = false;
    changes += batch.signal() == null ? batch.rows() : 0;
    windows.send(new Order.Write(batch, shape));
  }

  void startInterval(long now) {

    intervalStart = now;
    hasChanges = false;
  }

  /** The supplier says whether the stream has rows that it has not sent yet. */
  boolean commitDue(long now, BooleanSupplier unsent) {
    long waited = now - intervalStart;

    return (commits == 0 || stalled)
        && waited >= destination.commitInterval().toMillis()
        && (hasChanges || waited >= QUIET_MILLIS || unsent.getAsBoolean());
  }

  void commitAt(Order.CommitAt order, long now) {
    startInterval(now);
    if (available()) {
      commit(order);
    }
  }

  void commit(Order order) {
    commits++;
    windows.send(order);
  }

  void land(List<Order.Land> tables) {
    if (!tables.isEmpty()) {
      commits += tables.size();
      windows.send(new Order.Landings(tables));
    }
  }

  void drained() {
    if (!drained) {
      drained = true;
      saveSoon();
    }
  }

  /** A daemon that was only frozen may have overwritten the record as it woke. */
  void saveAgain() {
    saved = null;
    saveSoon();
  }

  /** Returns a ticket for {@link #hasSaved}. */
  long saveSoon() {
    return ++saveWanted;
  }

  boolean hasSaved(long ticket) {
    return saveDone >= ticket;
  }

  /**
   * A run that only verifies takes a mirror that others have written to as it is, so as to say what
   * they wrote.
   */
  void on(Event.Loaded event, boolean verifiesOnly) {
    if (event.progress() != null) {
      mirrors.restore(name, event.progress());
      drained = everLoaded ? drained : event.progress().drained();
      Optional.ofNullable(event.progress().lineage())
          .filter(lineage -> !everLoaded)
          .ifPresent(planner::restore);
    }
    if (!up) {
      saved = event.progress();
    }
    up = true;
    everLoaded = true;
    loads--;
    loading.removeAll(event.tables().keySet());
    event
        .tables()
        .forEach(
            (table, stored) ->
                mirrors.recover(
                    new Mirror(name, table),
                    stored.map(
                        found ->
                            (verifiesOnly && destination.store().isPresent())
                                ? new Sink.Stored(found.stamp(), null)
                                : found)));
  }

  void on(Event.Committed event) {
    commits--;
    committedSinceOpen = true;
    saveSoon();
    for (TableId table : event.complete()) {
      mirrors.reached(
          new Mirror(name, table),
          event.order().barrier(),
          event.written().get(table),
          event.order().caughtUp());
    }
  }

  void on(Event.Landed event) {
    commits--;
    Mirror mirror = event.order().mirror();
    if (event.error() != null) {
      mirrors.fail(mirror, event.error());
      return;
    }
    saveSoon();
    mirrors.reached(mirror, event.order().position(), event.stamp(), false);

    event.order().then().run();
  }

  void published() {
    commits--;
  }

  void on(Event.Saved event) {
    if (committedSinceOpen) {
      errors.succeeded();
    }
    saveDone = saveSent;
    saved = event.progress();
    mirrors.saved(name, event.progress());
  }

  void on(Event.SinkFailed event, long now) {
    failedOnSource = event.error() instanceof Fault.SourceDown;
    LOG.warn(
        "{}: {}. Trying again in {} ms.",
        failedOnSource ? "The source" : "Sink " + name,
        String.valueOf(event.error().getMessage()).replaceFirst("\\.$", ""),
        errors.failed(event.error(), now));
    up = false;
    loads = 0;
    loading.clear();
    commits = 0;
    committedSinceOpen = false;
    saveSent = saveDone;
    for (Mirror mirror : mirrors.in(name)) {
      if (mirrors.state(mirror) == TableState.COPYING) {
        mirrors.outdated(mirror, "the sink failed during its last copy");
      } else {
        mirrors.detach(mirror);
      }
    }
  }
}
