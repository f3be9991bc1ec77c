package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.activity.EventLog;
import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import java.io.Closeable;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** A command that acts on some tables. */
abstract class OnTablesCommand extends PipelineCommand {
  @CommandLine.Parameters(
      index = "1..*",
      paramLabel = "TABLE",
      description = "Names or patterns, such as orders or 'public.*'.")
  List<String> typed = new ArrayList<>();

  @CommandLine.Option(names = "--sink", paramLabel = "SINK", description = "Only in this sink.")
  @Nullable String sink;

  @CommandLine.Option(names = "--all", description = "Every table.")
  boolean all;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long to wait for the daemon (default: 1m).")
  Duration timeout = Duration.ofMinutes(1);

  /** Gives the command to the daemon; with none running, stores it in the sinks for the next. */
  Status send(Config config, Command.Verb verb, List<String> columns) throws IOException {
    if (all != typed.isEmpty()) {
      throw new Fault.Usage("Name some tables, or give --all, but not both.");
    }
    Command.OnTables command =
        new Command.OnTables(verb, all ? List.of("*.*") : typed, sink, columns);
    Optional<AdminClient> daemon = AdminClient.find(config.stateDir());
    if (daemon.isPresent()) {
      return daemon.get().send(command, timeout);
    }
    try (Closeable lock = lock(config);
        Assembly assembly = new Assembly(config, 1)) {
      Status status = assembly.pipeline().store(command);
      new EventLog(config.stateDir()).add(assembly.pipeline().takeEvents());
      out().println("The pipeline is not running; this is stored for its next run.");
      return status;
    }
  }
}
