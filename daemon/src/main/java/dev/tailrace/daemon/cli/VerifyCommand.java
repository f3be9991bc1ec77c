package dev.tailrace.daemon.cli;

import static java.util.stream.Collectors.joining;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.verify.Report;
import dev.tailrace.pipeline.verify.Verdict;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "verify",
    description =
        "Compare every value of the mirrors with the source, at one position, while writes go on.",
    footer = {
      "%nExamples:",
      "  tailrace verify shop.yaml",
      "  tailrace verify shop.yaml orders --from 1000 --to 2000 --repair"
    })
final class VerifyCommand extends PipelineCommand {
  @CommandLine.Parameters(
      index = "1..*",
      paramLabel = "TABLE",
      description = "Names or patterns (default: every table).")
  List<String> tables = new ArrayList<>();

  @CommandLine.Option(names = "--sink", paramLabel = "SINK", description = "Only in this sink.")
  @Nullable String sink;

  @CommandLine.Option(
      names = "--repair",
      description = "Write the rows that differ again, and compare once more.")
  boolean repair;

  @CommandLine.Option(
      names = "--partition",
      paramLabel = "NAME",
      description = "Only the rows of this partition.")
  @Nullable String partition;

  @CommandLine.Option(
      names = "--from",
      paramLabel = "KEY",
      description = "Only rows whose key starts with this value or a higher one.")
  @Nullable String from;

  @CommandLine.Option(
      names = "--to",
      paramLabel = "KEY",
      description = "Only rows whose key starts with this value or a lower one.")
  @Nullable String to;

  @CommandLine.Option(names = "--json", description = "Print JSON.")
  boolean json;

  @CommandLine.Mixin Patience patience = new Patience();

  @Override
  int run(Config config) throws IOException, InterruptedException, ExecutionException {
    if (partition != null && (from != null || to != null)) {
      throw new Fault.Usage("Give --partition, or --from and --to, but not both.");
    }
    Command.Verify command = new Command.Verify(tables, sink, repair, partition, from, to);
    Optional<AdminClient> daemon = AdminClient.find(config.stateDir());
    err()
        .println(
            daemon.isPresent()
                ? "Waiting for the daemon to compare the tables. Any copy goes first."
                : "Catching up, and then comparing the tables.");
    err().flush();
    // A mirror can be compared only where the source is now.
    Report report =
        daemon.isPresent()
            ? daemon.get().verify(command, patience.timeout)
            : runAlone(
                config, true, pipeline -> pipeline.verify(command), patience.timeout, "verified");
    PrintWriter out = (config.prints() && daemon.isEmpty()) ? err() : out();
    if (json) {
      out.println(Json.write(report));
    } else {
      print(report, out);
    }
    return report.passes() ? 0 : 1;
  }

  private void print(Report report, PrintWriter out) {
    for (Verdict verdict : report.tables()) {
      String ways =
          new TreeMap<>(verdict.differences())
              .entrySet().stream()
                  .map(way -> String.format(Locale.ROOT, "%,d %s", way.getValue(), way.getKey()))
                  .collect(joining(", "));
      out.println(
          StatusText.plain(
              verdict.table()
                  + " in "
                  + verdict.sink()
                  + ": "
                  + verdict.outcome()
                  + (verdict.position() == null
                      ? ""
                      : String.format(
                          Locale.ROOT, " (%,d rows at %s)", verdict.rows(), verdict.position()))
                  + (ways.isEmpty() ? "" : ": " + ways)
                  + (verdict.note() == null
                      ? ""
                      : ": "
                          + Commands.on(
                              Commands.about(
                                  verdict.note(),
                                  TablePattern.typed(verdict.table()).id(""),
                                  verdict.sink()),
                              file))));
      verdict
          .examples()
          .forEach(
              example ->
                  out.println(
                      StatusText.plain(
                          "  "
                              + example.way()
                              + ": "
                              + example.key()
                              + (example.columns().isEmpty()
                                  ? ""
                                  : " in " + String.join(", ", example.columns())))));
      if (verdict.differingKeys() > verdict.examples().size()) {
        out.printf(
            Locale.ROOT, "  and %,d more%n", verdict.differingKeys() - verdict.examples().size());
      }
    }
    if (!repair
        && report.tables().stream()
            .anyMatch(verdict -> verdict.outcome() == Verdict.Outcome.DIFFERS)) {
      out.println("To write those rows again, add --repair.");
    }
  }
}
