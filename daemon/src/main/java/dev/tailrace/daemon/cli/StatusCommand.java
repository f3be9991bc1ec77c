package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Membership;
import dev.tailrace.pipeline.runtime.Status;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import picocli.CommandLine;

@CommandLine.Command(
    name = "status",
    description =
        "Show whether the pipeline is healthy, each table's state, rows and lag, and what to do about any trouble.",
    footer = {
      "%nExamples:",
      "  tailrace status shop.yaml",
      "  tailrace status shop.yaml --watch",
      "  tailrace status pipelines/",
      "  tailrace status shop.yaml --json | jq .healthy"
    })
final class StatusCommand extends PipelineCommand {
  private static final Duration REFRESH = Duration.ofSeconds(2);

  @CommandLine.Option(names = "--json", description = "Print JSON.")
  boolean json;

  @CommandLine.Option(
      names = "--watch",
      description = "Show it anew every two seconds, until Ctrl-C.")
  boolean watch;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the daemon (default: 30s).")
  Duration timeout = Duration.ofSeconds(30);

  @Override
  int run(Config config) throws InterruptedException {
    return run(out -> show(config, out));
  }

  @Override
  int run(Folder folder) throws InterruptedException {
    return run(out -> show(folder, out));
  }

  /** Takes what prints a status, and says whether that is healthy. */
  private int run(Predicate<PrintWriter> showing) throws InterruptedException {
    if (!watch) {
      return showing.test(out()) ? 0 : 1;
    }
    CountDownLatch stopped = new CountDownLatch(1);
    try (Termination termination = new Termination(stopped::countDown)) {
      do {
        StringWriter frame = new StringWriter();
        try {
          var unused = showing.test(new PrintWriter(frame));
        } catch (Fault.Transient e) {
          // As while the daemon starts or ends.
          (json ? err() : new PrintWriter(frame)).println(e.getMessage());
        }
        // The launcher sets the property.
        out()
            .print(
                (json ? "" : Boolean.getBoolean("tailrace.terminal.out") ? "\033[H\033[2J" : "\n")
                    + frame);
        // System.out keeps to itself that its reader has left.
      } while (!out().checkError()
          && !System.out.checkError()
          && !stopped.await(REFRESH.toMillis(), TimeUnit.MILLISECONDS));
    }
    return 0;
  }

  private boolean show(Config config, PrintWriter out) {
    Status status = read(config);
    if (json) {
      out.println(Json.write(status));
    } else {
      StatusText.print(status, out);
      Advice.of(status, this::commandLine).forEach(advice -> out.println(StatusText.plain(advice)));
    }
    return status.healthy();
  }

  private boolean show(Folder folder, PrintWriter out) {
    FolderStatus status =
        AdminClient.find(folder)
            .map(daemon -> daemon.folderStatus(timeout))
            .orElseGet(
                () -> FolderStatus.of(false, folder.entries().stream().map(this::read).toList()));
    if (json) {
      out.println(Json.write(status));
    } else {
      FolderText.print(status, file, out);
      if (!status.running()) {
        out.println("No daemon runs the folder. To start one: " + commandLine("run"));
      }
    }
    return status.healthy();
  }

  private FolderStatus.Pipeline read(Folder.Entry entry) {
    try {
      return FolderStatus.Pipeline.of(
          entry.file(),
          entry.name(),
          entry.config() == null ? null : read(entry.config()),
          entry.error());
    } catch (Fault e) {
      return FolderStatus.Pipeline.of(entry.file(), entry.name(), null, e.getMessage());
    }
  }

  /**
   * A worker knows its own tables, and the sinks tell of the others, unless that would wait too.
   */
  private Status read(Config config) {
    return AdminClient.find(config.stateDir())
        .map(daemon -> daemon.status(timeout))
        .map(
            own ->
                (config.source().hasWorkers() && own.waits().isEmpty())
                    ? own.withOthers(stored(config))
                    : own)
        .orElseGet(() -> fromOutside(config));
  }

  private static Status fromOutside(Config config) {
    Status stored = stored(config);
    try (Membership others = config.membership().orElse(null)) {
      return (others == null || stored.sourceError() != null)
          ? stored
          : stored.with(others.anyAtWork(), others.roster(), null);
    } catch (Fault e) {
      return stored.with(false, null, e.getMessage());
    }
  }

  /** No worker gets a table that is no longer selected, and so none records that it is gone. */
  private static Status stored(Config config) {
    try (Assembly assembly = new Assembly(config, Integer.MAX_VALUE)) {
      return assembly.pipeline().storedStatus(config.source().hasWorkers());
    }
  }
}
