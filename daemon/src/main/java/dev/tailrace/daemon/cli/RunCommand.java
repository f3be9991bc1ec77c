package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminServer;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.daemon.run.CopyProgress;
import dev.tailrace.daemon.run.Runner;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Command;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Status;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "run",
    description = "Copy the tables, and keep their mirrors up to date until stopped.")
final class RunCommand extends PipelineCommand {
  /** With --once, an activity is given up after about half a minute of failures. */
  static final int BOUNDED_TRIES = 8;

  @CommandLine.Option(
      names = "--once",
      description = "Copy, catch up to this moment, commit and exit.")
  boolean once;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "With --once: stop and fail after this long, such as 10m.")
  @Nullable Duration timeout;

  @Override
  int run(Config config) throws IOException, InterruptedException, ExecutionException {
    if (timeout != null && !once) {
      throw new Fault.Usage("--timeout goes with --once.");
    }
    try (StateLock lock = lock(config)) {
      Assembly assembly = new Assembly(config, once ? BOUNDED_TRIES : Integer.MAX_VALUE);
      Pipeline pipeline = assembly.pipeline();
      CompletableFuture<Status> ended = pipeline.ended();
      if (once) {
        submit(pipeline, new Command.Drain());
      }
      try (Termination termination = new Termination(() -> submit(pipeline, new Command.Stop()))) {
        boolean timedOut;
        try (Runner runner = new Runner(assembly);
            AdminServer admin = new AdminServer(pipeline, config.stateDir())) {
          long start = System.nanoTime();
          BooleanSupplier late =
              () -> timeout != null && System.nanoTime() - start > timeout.toNanos();
          if (!once) {
            runner.startUpkeep();
          }
          timedOut = follow(pipeline, ended, late);
          if (once) {
            assembly.catchUpOnUpkeep(() -> termination.signalled() || late.getAsBoolean());
          }
        } catch (ExecutionException e) {
          sayWhatStays(pipeline.status());
          throw e;
        }
        int code = report(ended.get(), config.prints() ? err() : out());
        sayWhatStays(ended.get());
        if (timedOut) {
          throw new Fault.Transient(
              "The run did not catch up within --timeout. What it committed stands.");
        }
        return termination.signalled() ? 0 : code;
      }
    }
  }

  /** Shows the copy's progress until the end, and returns whether the timeout brought that. */
  private boolean follow(Pipeline pipeline, CompletableFuture<Status> ended, BooleanSupplier late)
      throws InterruptedException, ExecutionException {
    boolean timedOut = false;
    try (CopyProgress progress = new CopyProgress(Main.TERMINAL)) {
      while (true) {
        try {
          progress.show(ended.get(200, TimeUnit.MILLISECONDS));
          return timedOut;
        } catch (TimeoutException running) {
          progress.show(pipeline.status());
        }
        if (!timedOut && late.getAsBoolean()) {
          timedOut = true;
          submit(pipeline, new Command.Stop());
        }
      }
    }
  }

  /** The end of the pipeline is the answer. */
  private static void submit(Pipeline pipeline, Command command) {
    var unused = pipeline.submit(command);
  }
}
