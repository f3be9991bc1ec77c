package dev.tailrace.daemon.activity;

import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.Event;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Makes events of what only a status shows, since it raises no error: one when it begins, and one
 * when it ends.
 */
final class Conditions {
  private static final long LONG_WAIT_SECONDS = 15;

  /**
   * @param end what to say when it is over; null for nothing
   */
  private record Condition(
      Event.Kind kind,
      @Nullable String table,
      @Nullable String sink,
      @Nullable String column,
      @Nullable String end) {}

  // With the text of each one's beginning.
  private Map<Condition, String> present = Map.of();

  List<Event> changes(Status status, long now) {
    List<Event> events = new ArrayList<>();
    if (!status.running()) {
      return events;
    }
    Map<Condition, String> latest = of(status);
    present.forEach(
        (old, text) -> {
          if (old.end() != null && !latest.containsKey(old) && !status.starting()) {
            events.add(new Event(now, Event.Kind.RECOVERED, old.table(), old.sink(), old.end()));
          }
        });
    latest.forEach(
        (each, text) -> {
          if (!present.containsKey(each)) {
            events.add(new Event(now, each.kind(), each.table(), each.sink(), text));
          }
        });
    present = latest;
    return events;
  }

  private static Map<Condition, String> of(Status status) {
    Map<Condition, String> found = new LinkedHashMap<>();
    if (status.alarm() != null) {
      found.put(
          new Condition(Event.Kind.ERROR, null, null, null, "the alarm is over"), status.alarm());
    }
    for (Status.Wait wait : status.waits()) {
      if (wait.seconds() >= LONG_WAIT_SECONDS) {
        String end = "the wait for the " + (wait.sink() == null ? "source" : "sink") + " is over";
        found.put(
            new Condition(Event.Kind.STALLED, null, wait.sink(), null, end),
            "waiting for " + wait.what());
      }
    }
    for (Status.Held held : status.held()) {
      found.put(
          new Condition(
              Event.Kind.HELD,
              held.table(),
              held.sinks().size() == 1 ? held.sinks().get(0) : null,
              held.column(),
              null),
          (held.column() == null ? "the table" : "column \"" + held.column() + "\"")
              + " is held, because "
              + held.reason());
    }
    for (Status.Table table : status.tables()) {
      // One event for a sink, since all of its tables may stall at once. After a long stop they
      // all are, until the stream is open.
      if (table.stalledSeconds() != null && !status.starting()) {
        found.computeIfAbsent(
            new Condition(Event.Kind.STALLED, null, table.sink(), null, "no table is stalled"),
            first -> table.table() + " makes no progress, and waits for " + table.waitingFor());
      }
      if (table.maintenanceError() != null) {
        found.put(
            new Condition(
                Event.Kind.ERROR, table.table(), table.sink(), null, "maintenance works again"),
            "maintenance failed: " + table.maintenanceError());
      }
    }
    return found;
  }
}
