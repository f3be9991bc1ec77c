package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.state.Mirror;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** The bridges that have not ended, one for each mirror at most. */
final class Bridges {
  private final Map<Mirror, Bridge> open = new TreeMap<>();

  void add(Bridge bridge) {
    open.put(bridge.mirror, bridge);
  }

  boolean has(Mirror mirror) {
    return open.containsKey(mirror);
  }

  boolean has(Bridge bridge) {
    return bridge.equals(open.get(bridge.mirror));
  }

  List<Bridge> ready() {
    return open.values().stream().filter(Bridge::ready).toList();
  }

  boolean anyUrgent() {
    return ready().stream().anyMatch(Bridge::urgent);
  }

  /** Ends a bridge, unless it has ended already. */
  void end(Bridge bridge, Runnable how) {
    if (open.remove(bridge.mirror, bridge)) {
      how.run();
    }
  }

  void cancel(Mirror mirror) {
    Optional.ofNullable(open.remove(mirror)).ifPresent(Bridge::cancel);
  }
}
