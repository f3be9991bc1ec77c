package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminServer;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.CopyProgress;
import dev.tailrace.daemon.serve.Daemon;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.copy.RemoteCopy;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;

/** A command that runs the pipeline in this process. */
abstract class DaemonCommand extends PipelineCommand {
  private static final Logger LOG = LoggerFactory.getLogger(DaemonCommand.class);
  private static final Duration LOOK = Duration.ofMillis(500);

  /** How a run has ended. */
  record End(int code, Status status, boolean signalled) {}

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
    Logging.start(format, Files.isDirectory(file));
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

  /** The caller holds the state folder's lock. */
  End serve(
      Config config,
      Daemon.Role role,
      @Nullable Duration timeout,
      RemoteCopy.@Nullable Executors executors)
      throws IOException, InterruptedException, ExecutionException {
    boolean once = role == Daemon.Role.ONCE;
    Daemon daemon = new Daemon(config, role, executors, null);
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
              "{} has started{}. For the address of its web page, run: {}",
              config.name(),
              role == Daemon.Role.STANDBY ? ", and stands by" : "",
              commandLine("page"));
        }
        timedOut = follow(daemon, late);
        if (once) {
          daemon.catchUpOnMaintenance(() -> termination.signalled() || late.getAsBoolean());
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
        throw notCaughtUp();
      }
      return new End(termination.signalled() ? 0 : code, last, termination.signalled());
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

  static Fault notCaughtUp() {
    return new Fault.Transient(
        "The run did not catch up within --timeout. What it committed stands.");
  }
}
