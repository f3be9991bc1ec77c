package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableState;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The pipeline's end of the copier: which copies start, and what becomes of them. */
final class CopySchedule {
  private static final Logger LOG = LoggerFactory.getLogger(CopySchedule.class);

  private final Source source;
  private final Copier copier;
  private final Mirrors mirrors;
  private final SinkLinks links;
  private final SourceWatch watch;
  private final ErrorPolicy errors;
  private final Map<Mirror, CopyTarget> running = new HashMap<>();
  private boolean snapshotOpen;
  private @Nullable RuntimeException failure;
  private int idleAtChange = -1;

  CopySchedule(
      Source source,
      Copier copier,
      Mirrors mirrors,
      SinkLinks links,
      SourceWatch watch,
      ErrorPolicy errors) {
    this.source = source;
    this.copier = copier;
    this.mirrors = mirrors;
    this.links = links;
    this.watch = watch;
    this.errors = errors;
  }

  boolean busy() {
    return snapshotOpen || !running.isEmpty();
  }

  @Nullable CopyTarget running(Mirror mirror) {
    return running.get(mirror);
  }

  /** Starts one copy for all the mirrors that need one. */
  void step(long now) {
    if (busy()) {
      return;
    }
    RuntimeException last = failure;
    failure = null;
    if (last != null) {
      LOG.warn(
          "A copy failed: {}. Trying again in {} ms.", last.getMessage(), errors.failed(last, now));
    }
    if (idleAtChange == mirrors.changes()) {
      return;
    }
    if (waiting().isEmpty()) {
      idleAtChange = mirrors.changes();
      if (links.allUp()) {
        errors.succeeded();
      }
    } else if (errors.mayTry(now) && links.positionsKnown()) {
      watch.refresh(now);
      start();
    }
  }

  private void start() {
    List<Mirror> wanted = waiting();
    if (wanted.isEmpty()) {
      return;
    }
    Position now = source.now();
    Map<TableId, List<CopyTarget>> tables = new TreeMap<>();
    for (Mirror mirror : wanted) {
      CopyTarget target = new CopyTarget(mirror, links.of(mirror).sink);
      tables.computeIfAbsent(mirror.table(), table -> new ArrayList<>()).add(target);
      running.put(mirror, target);
      mirrors.copyStarted(mirror, now);
    }
    snapshotOpen = true;
    copier.submit(tables);
  }

  private List<Mirror> waiting() {
    return mirrors.all().stream()
        .filter(mirror -> mirrors.state(mirror) == TableState.NEEDS_COPY && links.of(mirror).up())
        .toList();
  }

  void cancel(Mirror mirror) {
    CopyTarget target = running.remove(mirror);
    if (target != null) {
      target.cancel();
    }
  }

  void on(Event.Copied event) {
    CopyTarget target = event.order().copy();
    if (!isRunning(target)) {
      target.discard();
      return;
    }
    // The server may have been swapped since the copy was asked for.
    Position complete = mirrors.ledger().complete(target.mirror());
    if (complete != null && !event.order().position().covers(complete)) {
      target.discard();
      fail(
          target,
          new Fault.Transient("the copy of " + target.mirror() + " is older than the mirror"));
      return;
    }
    links.of(target.mirror()).commit(event.order());
  }

  void on(Event.Published event) {
    CopyTarget target = event.order().copy();
    links.of(target.mirror()).published();
    if (event.error() != null) {
      fail(target, event.error());
    } else {
      running.remove(target.mirror(), target);
      mirrors.replaced(target.mirror(), event.order().stamp(), event.order().position());
    }
  }

  void fail(CopyTarget target, RuntimeException error) {
    if (!isRunning(target)) {
      return;
    }
    switch (ErrorPolicy.actionFor(error)) {
      case STOP -> throw error;
      case PAUSE -> mirrors.fail(target.mirror(), error);
      case RETRY, REPLAY, COPY_AGAIN -> {
        failure = error;
        mirrors.outdated(target.mirror(), "its last copy failed: " + error.getMessage());
      }
    }
  }

  void snapshotClosed() {
    snapshotOpen = false;
  }

  private boolean isRunning(CopyTarget target) {
    return target.equals(running.get(target.mirror()));
  }
}
