package dev.tailrace.daemon.cli;

import static java.util.stream.Collectors.joining;

import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.state.Verified;
import dev.tailrace.pipeline.transform.Held;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/** What to type about a status. */
final class Advice {
  private static final int MOST_NAMES = 5;

  // The next status names those that are left.
  private static final int MOST_IN_A_LINE = 50;

  private Advice() {}

  /**
   * @param command gives a command's line for the pipeline's file
   */
  static List<String> of(Status status, UnaryOperator<String> command) {
    List<String> lines = new ArrayList<>();
    if (status.sourceError() != null || !status.sinkErrors().isEmpty() || status.anyStalled()) {
      lines.add(
          "Nothing is lost while it tries again. To test the source and the sinks: "
              + command.apply("check"));
    }
    if (status.anyPaused()) {
      lines.add("A table that waits stays at its last commit, which its sink keeps.");
    }
    names(status, table -> table.state() == TableState.PAUSED)
        .ifPresent(
            names ->
                lines.add(
                    "To go on, once any cause above is fixed: " + command.apply("resume") + names));
    names(status, table -> table.overLimit() != null)
        .ifPresent(names -> lines.add("To allow the copy: " + command.apply("resync") + names));
    names(
            status,
            table ->
                table.verified() != null && table.verified().outcome() == Verified.Outcome.DIFFERS)
        .ifPresent(
            names ->
                lines.add(
                    "To repair what differs: " + command.apply("verify") + " --repair" + names));
    lines.addAll(toAccept(status, command));
    if (!status.running() && !status.runsElsewhere()) {
      lines.add("To start it: " + command.apply("run"));
    }
    return lines;
  }

  static List<String> toAccept(Status status, UnaryOperator<String> command) {
    return status.held().size() > MOST_NAMES
        ? List.of("To let them all through as they are: " + command.apply("accept") + " --all")
        : status.held().stream()
            .map(
                held ->
                    "To let "
                        + (held.column() == null ? "" : held.column() + " of ")
                        + held.table()
                        + " through, give it a rule in the config, or run: "
                        + command.apply("accept")
                        + " "
                        + Held.arguments(held.table(), held.column(), held.sinks()))
            .toList();
  }

  private static Optional<String> names(Status status, Predicate<Status.Table> test) {
    List<String> names =
        status.tables().stream().filter(test).map(Status.Table::table).distinct().toList();
    return names.isEmpty()
        ? Optional.empty()
        : Optional.of(
            " "
                + (names.size()
                            == status.tables().stream().map(Status.Table::table).distinct().count()
                        && names.size() > MOST_NAMES
                    ? "'*.*'"
                    : names.stream()
                        .limit(MOST_IN_A_LINE)
                        .map(Commands::quoted)
                        .collect(joining(" "))));
  }
}
