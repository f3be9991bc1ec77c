package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminServer;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.CopyProgress;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.daemon.serve.Daemon;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Status;
import java.io.IOException;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;

@CommandLine.Command(
    name = "run",
    description = "Copy the tables, and keep their mirrors up to date until stopped.",
    footer = {
      "%nExamples:",
      "  tailrace run shop.yaml",
      "  tailrace run shop.yaml --once --timeout 1h",
      "  tailrace run shop.yaml --log-format json"
    })
final class RunCommand extends PipelineCommand {
  /** With --once, an activity is given up after about half a minute of failures. */
  static final int BOUNDED_TRIES = 8;

  private static final Logger LOG = LoggerFactory.getLogger(RunCommand.class);
  private static final Duration LOOK = Duration.ofMillis(200);

  @CommandLine.Option(
      names = "--once",
      description = "Copy, catch up to this moment, commit and exit.")
  boolean once;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "With --once: stop and fail after this long, such as 10m.")
  @Nullable Duration timeout;

  @CommandLine.Option(
      names = "--log-format",
      paramLabel = "FORMAT",
      description = "text (the default), or json: one object a line, on standard error.")
  Logging.Format format = Logging.Format.TEXT;

  @Override
  public Integer call() throws Exception {
    if (format == Logging.Format.TEXT) {
      return super.call();
    }
    Logging.start(format);
    try {
      return super.call();
    } catch (Exception e) {
      Throwable error = Main.cause(e);
      LOG.error("{}", error.getMessage(), Main.isForeseen(error) ? null : error);
      return Main.exitCode(error);
    }
  }

  @Override
  void remark(String text) {
    if (format == Logging.Format.JSON) {
      LOG.info("{}", text);
    } else {
      super.remark(text);
    }
  }

  @Override
  int run(Config config) throws IOException, InterruptedException, ExecutionException {
    if (timeout != null && !once) {
      throw new Fault.Usage("--timeout goes with --once.");
    }
    try (StateLock lock = lock(config)) {
      Daemon daemon = new Daemon(config, once ? BOUNDED_TRIES : Integer.MAX_VALUE, !once);
      try (Termination termination = new Termination(daemon::stop)) {
        if (!once) {
          termination.onHangUp(
              () -> {
                var unused = daemon.reload();
              });
        }
        boolean timedOut;
        try (daemon;
            AdminServer admin = new AdminServer(daemon, config.serving(), config.stateDir())) {
          long start = System.nanoTime();
          BooleanSupplier late =
              () -> timeout != null && System.nanoTime() - start > timeout.toNanos();
          daemon.start();
          if (!once) {
            LOG.info(
                "{} has started. For the address of its web page, run: {}",
                config.name(),
                commandLine("page"));
          }
          timedOut = follow(daemon, late);
          if (once) {
            daemon.catchUpOnUpkeep(() -> termination.signalled() || late.getAsBoolean());
          }
        } catch (ExecutionException e) {
          sayWhatStays(daemon.pipeline().status());
          throw e;
        }
        Status last = daemon.pipeline().status();
        int code =
            report(
                last,
                format == Logging.Format.JSON
                    ? new PrintWriter(java.io.Writer.nullWriter())
                    : daemon.config().prints() ? err() : out());
        sayWhatStays(last);
        if (timedOut) {
          throw new Fault.Transient(
              "The run did not catch up within --timeout. What it committed stands.");
        }
        return termination.signalled() ? 0 : code;
      }
    }
  }

  /** Shows the copy's progress until the end, and returns whether the timeout brought that. */
  private boolean follow(Daemon daemon, BooleanSupplier late)
      throws InterruptedException, ExecutionException {
    boolean timedOut = false;
    try (CopyProgress progress = new CopyProgress(Main.TERMINAL && format == Logging.Format.TEXT)) {
      while (true) {
        Optional<Status> last = daemon.await(LOOK);
        progress.show(daemon.pipeline().status());
        if (last.isPresent()) {
          return timedOut;
        }
        if (!timedOut && late.getAsBoolean()) {
          timedOut = true;
          daemon.stop();
        }
      }
    }
  }
}
