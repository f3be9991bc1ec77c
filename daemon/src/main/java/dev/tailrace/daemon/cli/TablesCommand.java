package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import java.io.IOException;
import java.util.List;
import picocli.CommandLine;

/** Pause, resume, resync and forget. */
abstract class TablesCommand extends OnTablesCommand {

  private final Command.Verb verb;

  TablesCommand(Command.Verb verb) {
    this.verb = verb;
  }

  @Override
  int run(Config config) throws IOException {
    Status status = send(config, verb, List.of());
    if (verb == Command.Verb.FORGET) {
      out()
          .println("Forgotten. The sinks still have what was mirrored; drop it there if you like.");
    } else {
      StatusText.printTables(status, out());
    }
    if (config.source().hasWorkers() && StateLock.isHeld(config.stateDir())) {
      remark("This has reached only the tables of this worker.");
    }
    return 0;
  }

  @CommandLine.Command(
      name = "pause",
      description = "Hold tables where they are. Near log_budget, their changes go to the spool.",
      footer = {
        "%nExamples:",
        "  tailrace pause shop.yaml orders",
        "  tailrace pause shop.yaml 'sales.*' --sink lake"
      })
  static final class Pause extends TablesCommand {
    Pause() {
      super(Command.Verb.PAUSE);
    }
  }

  @CommandLine.Command(
      name = "resume",
      description = "Let paused tables go on.",
      footer = {
        "%nExamples:",
        "  tailrace resume shop.yaml orders",
        "  tailrace resume shop.yaml 'sales.*' --sink lake"
      })
  static final class Resume extends TablesCommand {
    Resume() {
      super(Command.Verb.RESUME);
    }
  }

  @CommandLine.Command(
      name = "resync",
      description = "Copy tables again. Each mirror stays readable until its copy replaces it.",
      footer = {
        "%nExamples:",
        "  tailrace resync shop.yaml orders",
        "  tailrace resync shop.yaml 'sales.*' --sink lake"
      })
  static final class Resync extends TablesCommand {
    Resync() {
      super(Command.Verb.RESYNC);
    }
  }

  @CommandLine.Command(
      name = "forget",
      description = "Take tables that are gone out of the status. The sinks keep them.",
      footer = {
        "%nExamples:",
        "  tailrace forget shop.yaml old_orders",
        "  tailrace forget shop.yaml --all"
      })
  static final class Forget extends TablesCommand {
    Forget() {
      super(Command.Verb.FORGET);
    }
  }
}
