package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.TableState;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The pipeline's end of one sink: whether it is up, and which answers its worker still owes. */
final class SinkLink {
  private static final Logger LOG = LoggerFactory.getLogger(SinkLink.class);

  final String name;
  final Sink sink;
  final SinkWorker worker;
  private final Mirrors mirrors;
  private final ErrorPolicy errors;
  private final Set<TableId> loading = new HashSet<>();
  private boolean up;
  private boolean everLoaded;
  private int loads;
  private int commits;
  private boolean committedSinceOpen;
  // Requests to store the progress record are numbered: the latest, the one under way, the last
  // done.
  private long saveWanted;
  private long saveSent;
  private long saveDone;
  private @Nullable Progress saved;

  SinkLink(String name, Sink sink, SinkWorker worker, Mirrors mirrors, ErrorPolicy errors) {
    this.name = name;
    this.sink = sink;
    this.worker = worker;
    this.mirrors = mirrors;
    this.errors = errors;
  }

  boolean up() {
    return up;
  }

  /** Until a sink has been read once, nobody knows which log it needs. */
  boolean everLoaded() {
    return everLoaded;
  }

  boolean loading() {
    return loads > 0;
  }

  boolean committing() {
    return commits > 0;
  }

  /** Whether the sink has stored all that the pipeline knows. */
  boolean settled() {
    return up && loads == 0 && commits == 0 && hasSaved(saveWanted);
  }

  @Nullable String lastError() {
    return errors.lastError();
  }

  void tend(long now) {
    if (!up && loads == 0 && errors.mayTry(now)) {
      loads++;
      worker.send(new Order.Open(mirrors.in(name).stream().map(Mirror::table).collect(toSet())));
    }
    // With a commit under way the record would be out of date before it was stored.
    if (up && saveWanted > saveSent && saveSent == saveDone && commits == 0) {
      Progress progress = mirrors.progress(name);
      saveSent = saveWanted;
      if (progress.equals(saved)) {
        saveDone = saveSent;
      } else {
        worker.send(new Order.Save(progress));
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
      worker.send(new Order.Load(unknown));
    }
  }

  void commit(Order order) {
    commits++;
    worker.send(order);
  }

  /** Returns a ticket for {@link #hasSaved}. */
  long saveSoon() {
    return ++saveWanted;
  }

  boolean hasSaved(long ticket) {
    return saveDone >= ticket;
  }

  void on(Event.Loaded event) {
    if (event.progress() != null) {
      mirrors.restore(name, event.progress());
    }
    if (!up) {
      saved = event.progress();
    }
    up = true;
    everLoaded = true;
    loads--;
    loading.removeAll(event.tables().keySet());
    event.tables().forEach((table, stored) -> mirrors.recover(new Mirror(name, table), stored));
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
    LOG.warn(
        "Sink {}: {}; trying again in {} ms",
        name,
        event.error().getMessage(),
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
