package dev.tailrace.pipeline.runtime.delivery;

import static java.util.Objects.requireNonNull;

import dev.tailrace.pipeline.contract.Assignment;
import dev.tailrace.pipeline.runtime.step.Budget;
import dev.tailrace.pipeline.runtime.step.Mailbox;
import dev.tailrace.pipeline.runtime.step.Step;
import dev.tailrace.pipeline.state.ErrorPolicy;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.transform.Planner;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A pipeline's sinks, in the config's order, and what holds for all of them together. */
public final class SinkLinks {
  private final Map<String, SinkLink> byName = new LinkedHashMap<>();

  private final Mailbox<SinkEvent> events;

  private final Mirrors mirrors;

  public SinkLinks(
      List<Destination> sinks,
      Mirrors mirrors,
      Planner planner,
      Budget budget,
      Supplier<Assignment> assignment,
      Supplier<ErrorPolicy> errors,
      Mailbox<?> main) {
    this.mirrors = mirrors;
    this.events = new Mailbox<>(main);
    for (Destination sink : sinks) {
      SinkWorker worker = new SinkWorker(sink, mirrors.source(), budget, assignment, events);
      Windows windows = new Windows(sink, budget, sinks.size(), worker);
      byName.put(sink.name(), new SinkLink(sink, windows, worker, mirrors, planner, errors.get()));
    }
  }

  /** Two for each sink: the one that folds, and then the one that writes. */
  public List<Step> workers() {
    return all().stream().flatMap(link -> Stream.<Step>of(link.windows, link.worker)).toList();
  }

  public List<MaintenanceWorker> maintenanceWorkers() {
    return all().stream()
        .flatMap(
            link ->
                link
                    .destination
                    .maintenance()
                    .map(work -> new MaintenanceWorker(work, link.windows))
                    .stream())
        .toList();
  }

  public @Nullable SinkEvent nextEvent() {
    return events.poll();
  }

  /** See {@link SinkLink#on(SinkEvent.Loaded, boolean)}. */
  public void on(SinkEvent event, long now, boolean verifiesOnly) {
    SinkLink link = named(event.sink());
    if (event instanceof SinkEvent.Committed committed) {
      link.on(committed);
    } else if (event instanceof SinkEvent.Saved saved) {
      link.on(saved);
    } else if (event instanceof SinkEvent.Loaded loaded) {
      link.on(loaded, verifiesOnly);
    } else if (event instanceof SinkEvent.SinkFailed failed) {
      link.on(failed, now);
    } else if (event instanceof SinkEvent.TableFailed failed) {
      mirrors.failInSink(new Mirror(link.name, failed.table()), failed.error());
    } else if (event instanceof SinkEvent.Gap gap) {
      link.on(gap);
    } else if (event instanceof SinkEvent.Tagged tagged) {
      link.on(tagged);
    } else if (event instanceof SinkEvent.OlderRows older) {
      link.on(older);
    } else {
      throw new AssertionError(event);
    }
  }

  /** Throws away all that is uncommitted. No thread may be in a step. */
  public void close() {
    all().forEach(link -> link.windows.close());
    all().forEach(link -> link.worker.close());
  }

  public Set<String> names() {
    return byName.keySet();
  }

  public Collection<SinkLink> all() {
    return byName.values();
  }

  public SinkLink named(String sink) {
    return requireNonNull(byName.get(sink));
  }

  public SinkLink of(Mirror mirror) {
    return named(mirror.sink());
  }

  public long shortestIntervalMillis() {
    return all().stream()
        .mapToLong(link -> link.destination.commitInterval().toMillis())
        .min()
        .orElseThrow();
  }

  public boolean allUp() {
    return all().stream().allMatch(SinkLink::up);
  }

  public boolean allEverLoaded() {
    return all().stream().allMatch(SinkLink::everLoaded);
  }

  public boolean anyLoading() {
    return all().stream().anyMatch(SinkLink::loading);
  }

  /**
   * Whether no answer is owed that could move a mirror's position. Copies and streams start only
   * then.
   */
  public boolean positionsKnown() {
    return all().stream().allMatch(SinkLink::atRest);
  }
}
