package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.daemon.serve.Daemon;
import dev.tailrace.daemon.serve.FolderDaemon;
import dev.tailrace.pipeline.contract.Fault;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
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
      "  tailrace run shop.yaml --standby",
      "  tailrace run pipelines/",
      "  tailrace run shop.yaml --log-format json"
    })
final class RunCommand extends DaemonCommand {
  private static final Logger LOG = LoggerFactory.getLogger(RunCommand.class);

  @CommandLine.Option(
      names = "--once",
      description = "Copy, catch up to this moment, commit and exit.")
  boolean once;

  @CommandLine.Option(
      names = "--standby",
      description =
          "Wait while another daemon runs the pipeline, and take over when that one ends.")
  boolean standby;

  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "With --once: stop and fail after this long, such as 10m.")
  @Nullable Duration timeout;

  @Override
  int run(Config config) throws IOException, InterruptedException, ExecutionException {
    requireFittingOptions();
    if (standby && !config.source().hasWorkers() && StateLock.isHeld(config.stateDir())) {
      remark(config.name() + " stands by, for the daemon that has " + config.stateDir() + ".");
      try (StateLock lock = awaitFolder(config)) {
        return serve(config, Daemon.Role.DAEMON, null, null).code();
      }
    }
    if (standby) {
      requireSharedPipeline(config);
    }
    try (Closeable lock = once ? lock(config) : lockFolder(config)) {
      return serve(
              config,
              once ? Daemon.Role.ONCE : standby ? Daemon.Role.STANDBY : Daemon.Role.DAEMON,
              timeout,
              null)
          .code();
    }
  }

  private void requireFittingOptions() {
    if (once ? standby : timeout != null) {
      throw new Fault.Usage(
          once ? "Give --once or --standby, but not both." : "--timeout goes with --once.");
    }
  }

  @Override
  int run(Folder folder) throws IOException, InterruptedException, ExecutionException {
    requireFittingOptions();
    if (standby) {
      throw new Fault.Usage("--standby takes one pipeline's file.");
    }
    // A folder that is mounted read-only has its pipelines' state elsewhere.
    Path stateDir = Files.isWritable(folder.path()) ? folder.stateDir() : null;
    try (StateLock lock =
            stateDir == null
                ? null
                : StateLock.take(stateDir, Duration.ofSeconds(2))
                    .orElseThrow(
                        () ->
                            new Fault.Fatal(
                                "A daemon runs the folder "
                                    + file
                                    + ". To stop it, run: "
                                    + commandLine("drain")));
        FolderDaemon daemon = new FolderDaemon(folder, stateDir, !once);
        Termination termination = new Termination(daemon::stop)) {
      if (!once) {
        termination.onHangUp(
            () -> {
              var unused = daemon.reload(null);
            });
        LOG.info(
            "The pipelines of {} have started. For the address of their web page, run: {}",
            file,
            commandLine("page"));
      }
      boolean timedOut = false;
      try {
        var unused =
            daemon
                .ended()
                .get(timeout == null ? Long.MAX_VALUE : timeout.toMillis(), TimeUnit.MILLISECONDS);
      } catch (TimeoutException late) {
        timedOut = true;
        daemon.stop();
      }
      FolderStatus last = daemon.ended().get();
      if (format == Logging.Format.TEXT) {
        FolderText.print(last, file, daemon.prints() ? err() : out());
      }
      if (timedOut) {
        throw notCaughtUp();
      }
      return (termination.signalled() || FolderText.isDone(last)) ? 0 : 1;
    }
  }

  private static StateLock awaitFolder(Config config) throws IOException, InterruptedException {
    // Nothing has begun that a signal could cut short.
    try (Termination termination = new Termination(() -> Runtime.getRuntime().halt(0))) {
      StateLock lock = StateLock.await(config.stateDir());
      AdminClient.forget(config.stateDir());
      return lock;
    }
  }

  /** Now, and not on the day that it has to take over. */
  private void requireSharedPipeline(Config config) {
    if (config.source().hasWorkers()) {
      throw new Fault.Usage(
          "Workers take over from each other, so a group needs no --standby. Start one more worker.");
    }
    config
        .membership()
        .orElseThrow(
            () ->
                new Fault.Usage(
                    "With this source, a standby waits for the daemon that has its state_dir, and none has. Start that one first."))
        .close();
    config
        .sinks()
        .forEach(
            (name, sink) ->
                sink.local()
                    .filter(Files::notExists)
                    .ifPresent(
                        path -> {
                          throw new Fault.Usage(
                              "sinks."
                                  + name
                                  + ": there is no "
                                  + path
                                  + " here, and a standby goes on in the same sinks. Start the first daemon first, and put the sink on a disk that both have.");
                        }));
    config
        .sinks()
        .forEach(
            (name, sink) -> {
              if (sink.intake().asLogged()) {
                remark(
                    "sinks."
                        + name
                        + ": a large commit goes to this sink in pieces, which wait in state_dir. After a takeover in the middle of one, its table needs `resync`, unless both daemons have the same state_dir.");
              }
            });
  }
}
