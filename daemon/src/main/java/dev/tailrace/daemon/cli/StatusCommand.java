package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.Status;
import java.time.Duration;
import picocli.CommandLine;

@CommandLine.Command(
    name = "status",
    description =
        "Show each table's state, rows, lag and last error, and the log held at the source.")
final class StatusCommand extends PipelineCommand {
  @CommandLine.Option(names = "--json", description = "Print JSON.")
  boolean json;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the daemon (default: 30s).")
  Duration timeout = Duration.ofSeconds(30);

  @Override
  int run(Config config) {
    Status status =
        AdminClient.find(config.stateDir())
            .map(daemon -> daemon.status(timeout))
            .orElseGet(() -> stored(config));
    if (json) {
      out().println(Json.write(status));
    } else {
      StatusText.print(status, out());
    }
    return (status.anyPaused() || status.anyError() || status.anyDiffers()) ? 1 : 0;
  }

  private static Status stored(Config config) {
    try (Assembly assembly = new Assembly(config, Integer.MAX_VALUE)) {
      return assembly.pipeline().storedStatus();
    }
  }
}
