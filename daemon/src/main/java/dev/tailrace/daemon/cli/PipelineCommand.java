package dev.tailrace.daemon.cli;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.admin.AdminServer;
import dev.tailrace.daemon.admin.Controls;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.ConfigLoader;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.config.Serving;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.daemon.run.Runner;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.daemon.serve.Daemon;
import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.contract.Assignment;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Membership;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** A command whose first argument is a pipeline's file. */
abstract class PipelineCommand implements Callable<Integer> {

  @CommandLine.Spec CommandLine.Model.@Nullable CommandSpec spec;

  @CommandLine.Parameters(
      index = "0",
      paramLabel = "FILE",
      description = "The pipeline's YAML file. Some commands also take a folder of them.")
  Path file = Path.of("");

  abstract int run(Config config) throws Exception;

  /** For a command that takes a folder of such files too. */
  int run(Folder folder) throws Exception {
    throw new Fault.Usage(
        "This command takes one pipeline's file, and "
            + file
            + " is a folder. It has: "
            + folder.files().stream().map(Path::toString).collect(joining(", ")));
  }

  @Override
  public Integer call() throws Exception {
    if (file.toString().matches("(?s)[\\w:+]+:/.*[@?].*")) {
      throw new Fault.Usage(
          "This command takes a pipeline's file, not a URL. To write one, run: tailrace init URL");
    }
    Logging.file = file.toAbsolutePath().normalize();
    return Files.isDirectory(file)
        ? run(new Folder(file, System.getenv()))
        : run(ConfigLoader.load(file, System.getenv()));
  }

  PrintWriter out() {
    return requireNonNull(spec).commandLine().getOut();
  }

  PrintWriter err() {
    return requireNonNull(spec).commandLine().getErr();
  }

  /** Takes the whole pipeline for this process, or says that a daemon has it. */
  Closeable lock(Config config) throws IOException {
    StateLock folder = lockFolder(config);
    Membership others = config.membership().orElse(null);
    Closeable both =
        () -> {
          try (folder) {
            Optional.ofNullable(others).ifPresent(Membership::close);
          }
        };
    try {
      Optional.ofNullable(others).ifPresent(Membership::reserve);
      return both;
    } catch (RuntimeException e) {
      both.close();
      throw e;
    }
  }

  /** The same for the state folder alone. */
  StateLock lockFolder(Config config) throws IOException {
    // Other commands hold the lock for an instant, to see whether a daemon does.
    StateLock lock =
        StateLock.take(config.stateDir(), Duration.ofSeconds(2))
            .orElseThrow(
                () ->
                    new Fault.Fatal(
                        "The pipeline "
                            + config.name()
                            + " is running. "
                            + (config.source().hasWorkers()
                                ? "Each worker on a machine needs a state_dir of its own. "
                                : "")
                            + "To stop it, run: "
                            + commandLine("drain")));
    AdminClient.forget(config.stateDir());
    return lock;
  }

  /**
   * For a request that needs a running pipeline, when no daemon has it: runs it until the answer.
   *
   * @param timeout zero for none
   * @param done what the tables then are
   */
  <T> T runAlone(
      Config config,
      boolean verifiesOnly,
      Function<Pipeline, CompletableFuture<T>> request,
      Duration timeout,
      String done)
      throws IOException, InterruptedException, ExecutionException {
    try (Closeable lock = lock(config)) {
      Assembly assembly =
          new Assembly(config, Daemon.BOUNDED_TRIES, verifiesOnly, Assignment.ALONE, null, null);
      Pipeline pipeline = assembly.pipeline();
      try (Runner runner = new Runner(assembly);
          AdminServer admin =
              new AdminServer(Controls.of(pipeline), Serving.DEFAULT, config.stateDir())) {
        T answer =
            request
                .apply(pipeline)
                .get(timeout.isZero() ? Long.MAX_VALUE : timeout.toMillis(), TimeUnit.MILLISECONDS);
        var unused = pipeline.submit(new Command.Stop()).get();
        return answer;
      } catch (TimeoutException e) {
        throw new Fault.Transient("The tables were not " + done + " within --timeout.", e);
      }
    }
  }

  /** A command on this file, quoted so that it can be pasted into a shell. */
  String commandLine(String command) {
    return Commands.line(command, file);
  }

  /**
   * @param otherwise the command to advise if there is none
   */
  AdminClient daemon(Config config, String otherwise) {
    return AdminClient.find(config.stateDir())
        .orElseThrow(
            () ->
                new Fault.Fatal(
                    "The pipeline "
                        + config.name()
                        + " is not running. Run: "
                        + commandLine(otherwise)));
  }

  AdminClient daemon(Folder folder, String otherwise) {
    return AdminClient.find(folder)
        .orElseThrow(
            () ->
                new Fault.Fatal(
                    "No daemon runs the folder " + file + ". Run: " + commandLine(otherwise)));
  }

  /** Says something beside the command's result. */
  void remark(String text) {
    err().println(text);
  }

  /** Prints the status, and gives the exit code for it. */
  int report(Status status, PrintWriter to) {
    StatusText.print(status, to);
    return status.anyPaused() ? 1 : 0;
  }

  void sayWhatStays(Status status) {
    if (status.log() != null) {
      remark(
          "The "
              + status.log()
              + " stays at the source, which keeps its log for the next run. If there will be none, remove it: "
              + commandLine("remove"));
    }
  }
}
