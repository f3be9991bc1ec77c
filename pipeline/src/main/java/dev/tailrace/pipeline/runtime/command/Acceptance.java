package dev.tailrace.pipeline.runtime.command;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Nearest;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.transform.Held;
import dev.tailrace.pipeline.transform.Planner;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Carries out {@code accept}. */
final class Acceptance {
  private Acceptance() {}

  /**
   * Accepts and returns all that the command names, or throws {@link Fault.Usage} and accepts
   * nothing.
   */
  static List<Held> run(Command.OnTables command, Planner planner, Set<String> sinks) {
    String sink = command.sink();
    List<Held> held =
        planner.held().stream()
            .filter(each -> sink == null || each.sinks().isEmpty() || each.sinks().contains(sink))
            .toList();
    if (held.isEmpty()) {
      throw new Fault.Usage(
          "Nothing is held"
              + (sink == null ? "" : " from " + sink)
              + ". A new table or column is found by the next run.");
    }
    Set<TableId> tables =
        TableCommands.tables(
            command.tables(),
            held.stream().map(Held::table).collect(toSet()),
            planner,
            "Among those with something held: ");
    List<Held> ofTables = held.stream().filter(each -> tables.contains(each.table())).toList();
    List<Held> chosen = new ArrayList<>(command.columns().isEmpty() ? ofTables : List.of());
    for (String typed : command.columns()) {
      List<Held> exact = ofTables.stream().filter(each -> typed.equals(each.column())).toList();
      List<Held> found =
          exact.isEmpty()
              ? ofTables.stream().filter(each -> typed.equalsIgnoreCase(each.column())).toList()
              : exact;
      if (found.isEmpty()) {
        throw new Fault.Usage(
            "No column '"
                + typed
                + "' is held there."
                + Nearest.hint(
                    typed,
                    ofTables.stream().flatMap(each -> Stream.ofNullable(each.column())).toList()));
      }
      chosen.addAll(found);
    }
    for (String other : sink == null ? Set.<String>of() : sinks) {
      if (!other.equals(sink)
          && planner.holdAlike(requireNonNull(sink), other)
          && chosen.stream()
              .anyMatch(each -> each.sinks().isEmpty() || each.sinks().contains(other))) {
        throw new Fault.Usage(
            "Sinks %s and %s have only the shared rules, so they accept together. Leave --sink out, or give one of them rules of its own."
                .formatted(sink, other));
      }
    }
    planner.accept(chosen, sink);
    return chosen;
  }
}
