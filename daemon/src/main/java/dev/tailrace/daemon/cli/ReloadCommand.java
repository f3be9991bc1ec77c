package dev.tailrace.daemon.cli;

import static java.util.Objects.requireNonNull;

import dev.tailrace.daemon.admin.FolderControls;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.contract.Fault;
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
    // The daemon of its folder can start a pipeline that is new, or has stopped.
    Folder folder = new Folder(requireNonNull(file.toAbsolutePath().getParent()), System.getenv());
    if (!StateLock.isHeld(config.stateDir()) && StateLock.isHeld(folder.stateDir())) {
      return report(daemon(folder, "run").reloadFolder(file.getFileName().toString(), timeout));
    }
    daemon(config, "run").reload(timeout);
    out().println("Reloaded. To see what follows from it, run: " + commandLine("status"));
    return 0;
  }

  @Override
  int run(Folder folder) {
    return report(daemon(folder, "run").reloadFolder("", timeout));
  }

  private int report(FolderControls.Reloaded result) {
    result.done().forEach(out()::println);
    if (!result.errors().isEmpty()) {
      out().flush();
      throw new Fault.Usage(String.join("\n", result.errors()));
    }
    out()
        .println(
            (result.done().isEmpty() ? "No file has changed. " : "")
                + "To see how things stand, run: "
                + commandLine("status"));
    return 0;
  }
}
