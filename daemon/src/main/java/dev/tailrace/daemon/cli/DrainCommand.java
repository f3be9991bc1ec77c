package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Status;
import java.time.Duration;
import picocli.CommandLine;

@CommandLine.Command(
    name = "drain",
    description = "Have the daemon catch up to this moment, commit and stop, and wait for that.",
    footer = {"%nExample:", "  tailrace drain shop.yaml --timeout 10m"})
final class DrainCommand extends PipelineCommand {
  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "Give up waiting after this long (default: never).")
  Duration timeout = Duration.ZERO;

  @Override
  int run(Config config) {
    AdminClient daemon = daemon(config, "run --once");
    err().println("Waiting for " + config.name() + " to catch up to this moment, commit and stop.");
    Status status = daemon.drain(timeout);
    if (!StateLock.isFree(config.stateDir(), Duration.ofSeconds(30))) {
      throw new Fault.Transient("The daemon has committed, but has not ended yet.");
    }
    int code = report(status, out());
    sayWhatStays(status);
    return code;
  }

  @Override
  int run(Folder folder) {
    AdminClient daemon = daemon(folder, "run --once");
    err().println("Waiting for each pipeline to catch up to this moment, commit and stop.");
    FolderStatus last = daemon.drainFolder(timeout);
    if (!StateLock.isFree(folder.stateDir(), Duration.ofSeconds(30))) {
      throw new Fault.Transient("The daemon has committed, but has not ended yet.");
    }
    FolderText.print(last, file, out());
    return FolderText.isDone(last) ? 0 : 1;
  }
}
