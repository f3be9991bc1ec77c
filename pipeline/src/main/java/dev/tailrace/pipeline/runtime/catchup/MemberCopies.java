package dev.tailrace.pipeline.runtime.catchup;

import static java.util.Objects.requireNonNull;

import dev.tailrace.pipeline.runtime.copy.CopyTarget;
import dev.tailrace.pipeline.state.Mirror;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * Has the finished copies of a merged table's members wait for one another, so that they share a
 * commit and its files.
 */
final class MemberCopies {
  // Past this, more company would only fill the local disk.
  private static final long ENOUGH_ROWS = 2_000_000;

  private static final class Group {
    final Set<CopyTarget> reading = new LinkedHashSet<>();
    final List<CopyTarget> read = new ArrayList<>();
    long rows;
  }

  // By sink and merged table.
  private final Map<Mirror, Group> groups = new TreeMap<>();

  private static Mirror into(CopyTarget target) {
    return new Mirror(target.mirror().sink(), target.destination().into(target.mirror().table()));
  }

  void started(CopyTarget target) {
    if (target.destination().merges(target.mirror().table())) {
      groups.computeIfAbsent(into(target), first -> new Group()).reading.add(target);
    }
  }

  /** Returns false for one that need not wait. */
  boolean read(CopyTarget target) {
    Group group = groups.get(into(target));
    boolean waits = group != null && group.reading.remove(target);
    if (waits) {
      requireNonNull(group).read.add(target);
      group.rows += target.rows();
    }
    return waits;
  }

  /** Takes out those that are to be committed now, each list together. */
  List<List<CopyTarget>> takeDue() {
    List<List<CopyTarget>> due = new ArrayList<>();
    for (Group group : groups.values()) {
      group.reading.removeIf(CopyTarget::cancelled);
      if (!group.read.isEmpty() && (group.reading.isEmpty() || group.rows >= ENOUGH_ROWS)) {
        due.add(List.copyOf(group.read));
        group.read.clear();
        group.rows = 0;
      }
    }
    groups.values().removeIf(group -> group.reading.isEmpty() && group.read.isEmpty());
    return due;
  }
}
