package dev.tailrace.daemon.cli;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.TableId;
import dev.tailrace.daemon.setup.Inspection;
import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.contract.Finding;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedMap;

/** An inspection for people. */
final class InspectionText {
  private InspectionText() {}

  static void printFindings(Inspection inspection, PrintWriter out) {
    for (Finding finding : inspection.findings()) {
      out.println(
          (finding.isProblem() ? "Problem: " : "Warning: ")
              + finding.message().lines().map(StatusText::plain).collect(joining("\n  ")));
      out.println();
    }
  }

  static void printTables(SortedMap<TableId, Long> tables, PrintWriter out) {
    List<List<String>> rows = new ArrayList<>(List.of(List.of("TABLE", "SIZE")));
    tables.forEach((table, bytes) -> rows.add(List.of(table.toString(), size(bytes))));
    rows.add(
        List.of(
            count(tables.size(), "table"),
            size(tables.values().stream().mapToLong(Long::longValue).sum())));
    Columns.print("<>", rows, out);
    out.println();
  }

  static void printCopies(Inspection inspection, PrintWriter out) {
    if (inspection.copies().isEmpty()) {
      return;
    }
    List<List<String>> rows =
        new ArrayList<>(List.of(List.of("TO BE COPIED", "SINK", "SIZE", "WHY")));
    inspection
        .copies()
        .forEach(
            copy ->
                rows.add(
                    List.of(copy.table().toString(), copy.sink(), size(copy.bytes()), copy.why())));
    Columns.print("<<><", rows, out);
    inspection
        .space()
        .forEach(
            (sink, space) -> {
              if (space.bytes() > 0) {
                out.println(
                    sink
                        + " needs about "
                        + size(space.bytes())
                        + " before compression"
                        + (space.free() == null
                            ? "."
                            : ", and has " + size(space.free()) + " free."));
              }
            });
    out.println();
  }

  static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }

  private static String size(long bytes) {
    return bytes == 0 ? "-" : new ByteSize(bytes).toString();
  }
}
