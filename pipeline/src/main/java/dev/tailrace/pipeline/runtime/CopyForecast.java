package dev.tailrace.pipeline.runtime;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** When the copy will end, by the rate that it has had so far. */
final class CopyForecast {
  private static final long SHORTEST_MILLIS = 1000;

  private Map<List<String>, Long> copied = Map.of();
  private long rows;
  private long since;

  /** Takes in the latest status of every table. Returns the seconds left, if that can be told. */
  @Nullable Long secondsLeft(List<Status.Table> tables, long now) {
    if (copied.isEmpty()) {
      rows = 0;
      since = now;
    }
    Map<List<String>, Long> latest = new HashMap<>();
    long left = 0;
    for (Status.Table table : tables) {
      if (table.copiedRows() != null && table.estimatedRows() != null) {
        List<String> key = List.of(table.sink(), table.table());
        latest.put(key, table.copiedRows());
        // A resumed copy starts with rows that took no time.
        rows += Math.max(0, table.copiedRows() - copied.getOrDefault(key, table.copiedRows()));
        left += Math.max(0, table.estimatedRows() - table.copiedRows());
      }
    }
    copied = latest;
    return (left == 0 || rows == 0 || now - since < SHORTEST_MILLIS)
        ? null
        : (Long) (long) Math.ceil((double) left / rows * (now - since) / 1000);
  }
}
