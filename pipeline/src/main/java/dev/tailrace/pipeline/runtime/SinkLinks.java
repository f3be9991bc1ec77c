package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.pipeline.state.Mirror;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/** A pipeline's sinks, in the config's order, and what holds for all of them together. */
final class SinkLinks {
  private final Map<String, SinkLink> byName = new LinkedHashMap<>();

  void add(SinkLink link) {
    byName.put(link.name, link);
  }

  Set<String> names() {
    return byName.keySet();
  }

  Collection<SinkLink> all() {
    return byName.values();
  }

  SinkLink named(String sink) {
    return requireNonNull(byName.get(sink));
  }

  SinkLink of(Mirror mirror) {
    return named(mirror.sink());
  }

  long shortestIntervalMillis() {
    return all().stream()
        .mapToLong(link -> link.destination.commitInterval().toMillis())
        .min()
        .orElseThrow();
  }

  boolean allUp() {
    return all().stream().allMatch(SinkLink::up);
  }

  boolean allEverLoaded() {
    return all().stream().allMatch(SinkLink::everLoaded);
  }

  boolean anyLoading() {
    return all().stream().anyMatch(SinkLink::loading);
  }

  /**
   * Whether no answer is owed that could move a mirror's position. Copies and streams start only
   * then.
   */
  boolean positionsKnown() {
    return all().stream().allMatch(SinkLink::atRest);
  }
}
