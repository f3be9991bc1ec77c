package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.pipeline.config.Commands;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The pipelines of a folder, for people. */
final class FolderText {
  private FolderText() {}

  static void print(FolderStatus status, Path folder, PrintWriter out) {
    List<List<String>> rows =
        new ArrayList<>(List.of(List.of("PIPELINE", "FILE", "STATE", "TABLES", "LAG")));
    status
        .pipelines()
        .forEach(
            each ->
                rows.add(
                    List.of(
                        StatusText.plain(each.name()),
                        StatusText.plain(each.file()),
                        each.state(),
                        each.status() == null
                            ? "-"
                            : String.format(Locale.ROOT, "%,d", each.tables()),
                        each.lagSeconds() == null ? "-" : StatusText.time(each.lagSeconds()))));
    Columns.print("<<<>>", rows, out);
    for (FolderStatus.Pipeline each : status.pipelines()) {
      if (each.error() != null) {
        out.println(StatusText.plain(each.name() + ": " + each.error()));
      } else if (each.status() != null
          && ((!each.healthy() && !each.status().starting())
              || each.status().anyError()
              || !each.status().held().isEmpty())) {
        out.println(
            StatusText.plain(
                each.name()
                    + (each.healthy() ? " holds something back" : " needs attention")
                    + ". For more, run: "
                    + Commands.line("status", folder.resolve(each.file()))));
      }
    }
  }

  /** After a run or a drain: whether none has failed, and no table is paused. */
  static boolean isDone(FolderStatus last) {
    return last.pipelines().stream()
        .allMatch(
            each -> each.error() == null && (each.status() == null || !each.status().anyPaused()));
  }
}
