package dev.tailrace.pipeline.state;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The mirrors that follow the log, but not on the stream with the others. A restart forgets them,
 * and finds their causes again.
 */
public final class Detours {
  private final Map<Mirror, String> reshaped = new TreeMap<>();
  private final Set<Mirror> away = new HashSet<>();

  /** Those whose table has changed, until it is decided what becomes of them. */
  public List<Mirror> undecided() {
    return List.copyOf(reshaped.keySet());
  }

  /** What is known to have changed, for one that is undecided. */
  public @Nullable String reason(Mirror mirror) {
    return reshaped.get(mirror);
  }

  /** Whether it is being brought to a position by itself. */
  public boolean isAway(Mirror mirror) {
    return away.contains(mirror);
  }

  public boolean holds(Mirror mirror) {
    return reshaped.containsKey(mirror) || away.contains(mirror);
  }

  public void resolve(Mirror mirror) {
    reshaped.remove(mirror);
  }

  void await(Mirror mirror, String why) {
    reshaped.put(mirror, why);
  }

  void leave(Mirror mirror) {
    resolve(mirror);
    away.add(mirror);
  }

  void end(Mirror mirror) {
    away.remove(mirror);
  }
}
