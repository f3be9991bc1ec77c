package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Command;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/**
 * Pause, resume and resync. They go to the daemon; with none running, they are stored in the sinks
 * for the next.
 */
abstract class TablesCommand extends PipelineCommand {
  @CommandLine.Parameters(
      index = "1..*",
      paramLabel = "TABLE",
      description = "Names or patterns, such as orders or 'public.*'.")
  List<String> tables = new ArrayList<>();

  @CommandLine.Option(names = "--all", description = "Every table.")
  boolean all;

  @CommandLine.Option(names = "--sink", paramLabel = "SINK", description = "Only in this sink.")
  @Nullable String sink;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the daemon (default: 1m).")
  Duration timeout = Duration.ofMinutes(1);

  private final Command.Verb verb;

  TablesCommand(Command.Verb verb) {
    this.verb = verb;
  }

  @Override
  int run(Config config) throws IOException {
    if (all != tables.isEmpty()) {
      throw new Fault.Usage("Name some tables, or give --all, but not both.");
    }
    Command.OnTables command = new Command.OnTables(verb, all ? List.of("*.*") : tables, sink);
    Optional<AdminClient> daemon = AdminClient.find(config.stateDir());
    if (daemon.isPresent()) {
      StatusText.printTables(daemon.get().send(command, timeout), out());
    } else {
      try (StateLock lock = lock(config);
          Assembly assembly = new Assembly(config, 1)) {
        StatusText.printTables(assembly.pipeline().store(command), out());
      }
      out().println("The pipeline is not running; this is stored for its next run.");
    }
    return 0;
  }

  @CommandLine.Command(
      name = "pause",
      description = "Hold tables where they are. Past log_budget, they will need a new copy.")
  static final class Pause extends TablesCommand {
    Pause() {
      super(Command.Verb.PAUSE);
    }
  }

  @CommandLine.Command(name = "resume", description = "Let paused tables go on.")
  static final class Resume extends TablesCommand {
    Resume() {
      super(Command.Verb.RESUME);
    }
  }

  @CommandLine.Command(
      name = "resync",
      description = "Copy tables again. Each mirror stays readable until its copy replaces it.")
  static final class Resync extends TablesCommand {
    Resync() {
      super(Command.Verb.RESYNC);
    }
  }
}
