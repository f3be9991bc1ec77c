package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import java.time.Duration;
import picocli.CommandLine;

@CommandLine.Command(
    name = "reload",
    description =
        "Have the daemon apply its changed file, as SIGHUP does. After a mistake it goes on as it was.",
    footer = {"%nExample:", "  tailrace check shop.yaml && tailrace reload shop.yaml"})
final class ReloadCommand extends PipelineCommand {
  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the daemon (default: 5m).")
  Duration timeout = Duration.ofMinutes(5);

  @Override
  int run(Config config) {
    daemon(config, "run").reload(timeout);
    out().println("Reloaded. To see what follows from it, run: " + commandLine("status"));
    return 0;
  }
}
