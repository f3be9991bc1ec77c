package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine;

@CommandLine.Command(
    name = "accept",
    description = "Let new tables and columns that are held back reach the sinks as they are.",
    footer = {
      "%nExamples:",
      "  tailrace accept shop.yaml customers --column nickname",
      "  tailrace accept shop.yaml --all --sink lake"
    })
final class AcceptCommand extends OnTablesCommand {

  @CommandLine.Option(
      names = "--column",
      paramLabel = "COLUMN",
      description = "Only this column; may be repeated.")
  List<String> columns = new ArrayList<>();

  @Override
  int run(Config config) throws IOException {
    Status status = send(config, Command.Verb.ACCEPT, columns);
    out().println("Accepted. A table that gains a column is copied again.");
    StatusText.printHeld(status, out());
    Advice.toAccept(status, this::commandLine)
        .forEach(line -> out().println(StatusText.plain(line)));
    return 0;
  }
}
