package dev.tailrace.daemon.cli;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.groupingBy;

import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.config.Notices;
import dev.tailrace.pipeline.contract.Roster;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.Repaired;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.state.Verified;
import dev.tailrace.pipeline.transform.Held;
import java.io.PrintWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A status for people. */
final class StatusText {
  private static final int STALE_SECONDS = 5;

  private StatusText() {}

  static void print(Status status, PrintWriter out) {
    String log =
        status.logHeldBytes() == null
            ? ""
            : "; the " + status.log() + " holds " + new ByteSize(status.logHeldBytes()) + " of log";
    out.println(
        status.name()
            + " is "
            + (status.starting()
                ? "starting"
                : status.standby()
                    ? "standing by"
                    : status.running()
                        ? "running"
                        : status.runsElsewhere() ? "running elsewhere" : "not running")
            + ((status.starting() && !status.anyError())
                ? ""
                : !status.healthy()
                    ? ", and needs attention"
                    : status.running() ? ", and healthy" : "")
            + log);
    if (status.release() != null) {
      out.println(plain("The daemon is Tailrace " + status.release()));
    }
    if (status.running() && status.ageSeconds() >= STALE_SECONDS) {
      out.println("The pipeline last reported " + time(status.ageSeconds()) + " ago");
    }
    status
        .waits()
        .forEach(
            wait ->
                out.println(plain("Waiting for " + wait.what() + ", for " + time(wait.seconds()))));
    status.stalls().forEach(stall -> out.println(plain("Stalled: " + stall)));
    if (status.copySecondsLeft() != null) {
      out.println("The copy has about " + time(status.copySecondsLeft()) + " to go");
    }
    if (status.spoolBytes() > 0) {
      out.println(
          "The spool holds "
              + new ByteSize(status.spoolBytes())
              + " of changes that are yet to be delivered");
    }
    if (status.alarm() != null) {
      out.println("Alarm: " + plain(status.alarm()));
    }
    if (status.waitingFor() != null) {
      out.println("The copy waits for " + plain(status.waitingFor()));
    }
    if (status.sourceError() != null) {
      out.println("Source: " + plain(status.sourceError()));
    }
    status.sinkErrors().forEach((sink, error) -> out.println("Sink " + sink + ": " + plain(error)));
    if (status.standby()) {
      return;
    }
    if (status.group() != null) {
      printGroup(status.group(), out);
    }
    printTables(status, out);
    status.tables().stream()
        .filter(
            table -> table.behindOthers() || (table.catchUp() != null && table.state().follows()))
        .forEach(table -> out.println(about(table, catchUp(table))));
    for (Status.Table table : status.tables()) {
      requireNonNullElse(table.retyped(), List.<String>of())
          .forEach(why -> out.println(about(table, ": " + why + ".")));
    }
    status.tables().stream()
        .filter(table -> table.olderData() != null)
        .forEach(
            table ->
                out.println(
                    about(table, " still has data that the rules now hide: " + table.olderData())));
    status.tables().stream()
        .filter(table -> table.maintenanceError() != null)
        .forEach(
            table ->
                out.println(
                    about(table, ": its last maintenance failed: " + table.maintenanceError())));
    status
        .tables()
        .forEach(
            table ->
                Stream.ofNullable(table.repaired())
                    .forEach(last -> out.println(about(table, repair(last)))));
    status.tables().stream()
        .filter(table -> table.leftOut() != null)
        .forEach(table -> out.println(about(table, " was not sent " + table.leftOut() + ".")));
    status
        .tables()
        .forEach(
            table ->
                Stream.ofNullable(table.changes())
                    .map(changes -> changes.get(changes.size() - 1))
                    .forEach(
                        last ->
                            out.println(
                                about(
                                    table,
                                    ": last change: " + last.what() + ": " + last.done() + "."))));
    printHeld(status, out);
  }

  private static void printGroup(Roster group, PrintWriter out) {
    out.println(
        plain(
            "The group "
                + group.name()
                + " has "
                + group.workers().size()
                + (group.workers().size() == 1 ? " worker" : " workers")));
    group
        .workers()
        .forEach(
            worker ->
                out.println(
                    plain(
                        "  "
                            + worker.name()
                            + (worker.self() ? " (this one)" : "")
                            + ": "
                            + worker.tables().size()
                            + (worker.tables().size() == 1 ? " table" : " tables"))));
  }

  static void printHeld(Status status, PrintWriter out) {
    Notices.grouped(
            status.held().stream(),
            held -> held.reason() + held.sinks(),
            alike ->
                Held.describe(
                        alike.stream().map(Status.Held::toString).toList(), alike.get(0).reason())
                    + (alike.size() == 1 ? " It is" : " They are")
                    + " held back from "
                    + (alike.get(0).sinks().isEmpty()
                        ? "every sink"
                        : String.join(" and ", alike.get(0).sinks()))
                    + ".")
        .forEach(line -> out.println(plain(line)));
  }

  static void printTables(Status status, PrintWriter out) {
    if (status.tables().isEmpty()) {
      out.println("No tables yet.");
      return;
    }
    Map<String, String> owners = new HashMap<>();
    Stream.ofNullable(status.group())
        .flatMap(group -> group.workers().stream())
        .forEach(
            worker -> worker.tables().forEach(table -> owners.put(table, plain(worker.name()))));
    List<List<String>> rows =
        new ArrayList<>(
            List.of(
                List.of(
                    "TABLE",
                    "SINK",
                    "STATE",
                    "ROWS",
                    "BACKLOG",
                    "LAG",
                    status.tables().stream().anyMatch(table -> table.verified() != null)
                        ? "VERIFIED"
                        : "",
                    owners.isEmpty() ? "" : "WORKER")));
    status
        .tables()
        .forEach(
            table ->
                rows.add(
                    List.of(
                        plain(table.table()),
                        table.sink(),
                        table.state().toString(),
                        rows(table),
                        backlog(table),
                        table.lagSeconds() == null ? "-" : time(table.lagSeconds()),
                        verified(table.verified()),
                        owners.getOrDefault(table.table(), ""))));
    Columns.print("<<<>>><<", rows, out);
    // Why a table is refreshed is the same in every sink.
    Set<String> explained = new HashSet<>();
    status.tables().stream()
        .filter(table -> table.reason() != null)
        .filter(
            table ->
                table.state() != TableState.REFRESHING
                    || table.overLimit() != null
                    || explained.add(table.table()))
        .collect(
            groupingBy(
                StatusText::why,
                LinkedHashMap::new,
                Collectors.mapping(
                    table -> table.table() + " in " + table.sink(), Collectors.toList())))
        .forEach((why, alike) -> out.println(plain(Notices.names(alike) + why)));
  }

  private static String why(Status.Table table) {
    return ": "
        + table.state()
        + ": "
        + table.reason()
        + (table.overLimit() == null
            ? ""
            : (table.state() == TableState.REFRESHING ? " " : ". ") + table.overLimit());
  }

  private static String backlog(Status.Table table) {
    if (table.lagRecords() != null) {
      return String.format(
          Locale.ROOT,
          "%,d %s",
          table.lagRecords(),
          table.lagRecords() == 1 ? "record" : "records");
    }
    return table.lagBytes() == null ? "-" : new ByteSize(table.lagBytes()).toString();
  }

  private static String repair(Repaired last) {
    return " differed from the source"
        + (last.differences() == 0
            ? ""
            : String.format(
                Locale.ROOT,
                " in %,d %s",
                last.differences(),
                last.differences() == 1 ? "key" : "keys"))
        + ", and was repaired at "
        + Instant.ofEpochMilli(last.atMillis()).truncatedTo(ChronoUnit.SECONDS)
        + "."
        + (last.changelogs().isEmpty()
            ? ""
            : " Changes that the source never logged are missing from its changelog in "
                + String.join(", ", last.changelogs())
                + ".");
  }

  static String time(long seconds) {
    return seconds < 120
        ? seconds + " s"
        : seconds < 7200
            ? seconds / 60 + " min"
            : String.format(Locale.ROOT, "%.1f h", seconds / 3600.0);
  }

  private static String verified(@Nullable Verified last) {
    return last == null
        ? ""
        : last.outcome()
            + (last.outcome() == Verified.Outcome.UNVERIFIED ? " since " : " at ")
            + Instant.ofEpochMilli(last.atMillis()).truncatedTo(ChronoUnit.SECONDS);
  }

  private static String catchUp(Status.Table table) {
    return (table.behindOthers() ? " is behind the sink's other tables" : "")
        + ": "
        + requireNonNullElse(table.catchUp(), "it is " + table.state());
  }

  private static String about(Status.Table table, String remark) {
    return plain(table.table() + " in " + table.sink() + remark);
  }

  private static String rows(Status.Table table) {
    return table.copiedRows() == null
        ? (table.rows() == null ? "-" : String.format(Locale.ROOT, "%,d", table.rows()))
        : table.copiedRows() > requireNonNullElse(table.estimatedRows(), 0L)
            ? String.format(Locale.ROOT, "%,d so far", table.copiedRows())
            : String.format(Locale.ROOT, "%,d of ~%,d", table.copiedRows(), table.estimatedRows());
  }

  /** Names and errors are text, not commands to the terminal. */
  static String plain(String text) {
    return text.replaceAll("\\p{Cc}", " ");
  }
}
