package dev.tailrace.daemon.cli;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.offline.Tail;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "tail",
    description =
        "Print changes as they happen, with the config's rules applied: for people on a terminal, and as JSON Lines in a pipe.",
    footer = {
      "%nExamples:",
      "  tailrace tail shop.yaml",
      "  tailrace tail shop.yaml orders | jq ."
    })
final class TailCommand extends PipelineCommand {
  private static final Duration IDLE = Duration.ofMillis(20);

  @CommandLine.Parameters(
      index = "1..*",
      paramLabel = "TABLE",
      description = "Names or patterns (default: every table).")
  List<String> tables = new ArrayList<>();

  @CommandLine.Option(
      names = "--sink",
      paramLabel = "SINK",
      description = "Apply this sink's rules. It is needed if sinks have rules of their own.")
  @Nullable String sink;

  private volatile boolean stopped;

  @Override
  int run(Config config) {
    if (sink == null ? !config.rules().sinks().isEmpty() : !config.sinks().containsKey(sink)) {
      throw new Fault.Usage(
          (sink == null
                  ? "The sinks have different rules."
                  : "There is no sink named '" + sink + "'.")
              + " Say whose to apply with --sink: "
              + String.join(", ", config.sinks().keySet())
              + ".");
    }
    String ruled = requireNonNullElse(sink, "");
    List<TablePattern> patterns = tables.stream().map(TablePattern::typed).toList();
    err().println("Connecting. This waits for transactions that are open at the source.");
    err().flush();
    try (Assembly assembly = new Assembly(config, Integer.MAX_VALUE);
        Tail tail = assembly.tail(patterns, ruled);
        Termination termination = new Termination(() -> stopped = true)) {
      err().println("Showing changes from now on. Ctrl-C ends this.");
      err().flush();
      while (!stopped) {
        if (!tail.step()) {
          LockSupport.parkNanos(IDLE.toNanos());
        }
      }
    } catch (UncheckedIOException readerLeft) {
      // As after `| head`.
    }
    return 0;
  }
}
