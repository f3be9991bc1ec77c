package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Verified;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * Chooses the mirrors that have gone longest without a comparison, as far as the budget goes. What
 * an interval leaves of it is saved for a larger table.
 */
final class VerifySchedule {
  private final Settings.Schedule schedule;
  private final Detour detour;
  private long creditedAt = -1;
  private long credit;

  VerifySchedule(Settings.Schedule schedule, Detour detour) {
    this.schedule = schedule;
    this.detour = detour;
  }

  private long lastTime(Mirror mirror) {
    Verified last = detour.mirrors().verified(mirror);
    return (last == null || last.outcome() == Verified.Outcome.UNVERIFIED) ? 0 : last.atMillis();
  }

  boolean isDue(long now) {
    if (creditedAt < 0) {
      // The time since the last comparison counts, so that restarts put nothing off.
      creditedAt =
          detour.mirrors().all().stream()
              .mapToLong(this::lastTime)
              .filter(time -> time > 0 && time <= now)
              .max()
              .orElse(now);
    }
    return now - creditedAt >= schedule.interval().toMillis();
  }

  List<Mirror> choose(long now) {
    long intervals = (now - creditedAt) / schedule.interval().toMillis();
    creditedAt += intervals * schedule.interval().toMillis();
    credit = (long) (credit + (double) intervals * schedule.budget().bytes());
    List<List<Mirror>> tables =
        new ArrayList<>(
            detour.mirrors().all().stream()
                .filter(
                    mirror ->
                        detour.mirrors().state(mirror).follows()
                            && detour.destination(mirror).store().isPresent())
                .collect(Collectors.groupingBy(Mirror::table, TreeMap::new, Collectors.toList()))
                .values());
    tables.sort(
        Comparator.comparingLong(
            ofTable -> ofTable.stream().mapToLong(this::lastTime).max().orElseThrow()));
    List<Mirror> chosen = new ArrayList<>();
    for (List<Mirror> ofTable : tables) {
      long bytes = detour.size(ofTable.get(0));
      // Once a table is paid for, no more than one interval's budget is spent beside it.
      if (bytes > credit) {
        return chosen;
      }
      credit = Math.min(credit - bytes, schedule.budget().bytes());
      chosen.addAll(ofTable);
    }
    credit = 0;
    return chosen;
  }
}
