package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Status;
import java.nio.file.Path;
import java.time.Duration;
import picocli.CommandLine;

@CommandLine.Command(
    name = "drain",
    description = "Have the daemon catch up to this moment, commit and stop, and wait for that.",
    footer = {"%nExample:", "  tailrace drain shop.yaml --timeout 10m"})
final class DrainCommand extends PipelineCommand {
  @CommandLine.Mixin Patience patience = new Patience();

  @Override
  int run(Config config) {
    AdminClient daemon = daemon(config, "run --once");
    err().println("Waiting for " + config.name() + " to catch up to this moment, commit and stop.");
    Status status = daemon.drain(patience.timeout);
    awaitEnd(config.stateDir());
    int code = report(status, out());
    sayWhatStays(status);
    return code;
  }

  @Override
  int run(Folder folder) {
    AdminClient daemon = daemon(folder, "run --once");
    err().println("Waiting for each pipeline to catch up to this moment, commit and stop.");
    FolderStatus last = daemon.drainFolder(patience.timeout);
    awaitEnd(folder.stateDir());
    FolderText.print(last, file, out());
    return FolderText.isDone(last) ? 0 : 1;
  }

  private static void awaitEnd(Path stateDir) {
    if (!StateLock.isFree(stateDir, Duration.ofSeconds(30))) {
      throw new Fault.Transient("The daemon has committed, but has not ended yet.");
    }
  }
}
