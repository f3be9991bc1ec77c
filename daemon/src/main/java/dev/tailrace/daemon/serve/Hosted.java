package dev.tailrace.daemon.serve;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.admin.Controls;
import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Membership;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Status;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.ObjectUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;

/**
 * One pipeline of a folder, on a thread of its own. After a failure it starts again, as a service
 * manager would have it.
 */
final class Hosted {
  private static final Logger LOG = LoggerFactory.getLogger(Hosted.class);
  private static final Duration RETRY = Duration.ofSeconds(30);
  private static final Duration LOOK = Duration.ofSeconds(5);

  /** Once it has let go of its state folder for good. */
  final CompletableFuture<Void> ended = new CompletableFuture<>();

  /** Once its first try is running, or has failed. */
  final CompletableFuture<Void> tried = new CompletableFuture<>();

  private final FolderDaemon host;
  private volatile Folder.Entry entry;
  private volatile @Nullable Daemon daemon;
  private volatile @Nullable Status last;
  private volatile @Nullable String failure;
  // Why the file as it is now was not applied.
  private volatile @Nullable String refusal;
  private final CountDownLatch stopping = new CountDownLatch(1);

  /** One whose file has a mistake only tells of that. */
  Hosted(Folder.Entry entry, FolderDaemon host) {
    this.entry = entry;
    this.host = host;
    this.failure = entry.error();
  }

  void start() {
    Thread thread = new Thread(this::run, "tailrace-host");
    thread.setDaemon(true);
    thread.start();
  }

  Folder.Entry entry() {
    return entry;
  }

  boolean isRunning() {
    return daemon != null && failure == null && !ended.isDone();
  }

  @Nullable String failure() {
    return failure;
  }

  FolderStatus.Pipeline status() {
    Daemon present = daemon;
    return FolderStatus.Pipeline.of(
        entry.file(),
        entry.name(),
        failure != null ? null : present != null ? present.status() : last,
        ObjectUtils.firstNonNull(failure, refusal));
  }

  private void run() {
    Config config = entry.config();
    try {
      if (config == null) {
        LOG.error("{}", failure);
        return;
      }
      MDC.put(FolderDaemon.PIPELINE, config.name());
      MDC.put(FolderDaemon.FILE, config.file().toString());
      while (!attempt(requireNonNull(entry.config()))
          && host.isLasting()
          && !stopping.await(RETRY.toMillis(), TimeUnit.MILLISECONDS)) {
        LOG.info("Starting again.");
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      tried.complete(null);
      ended.complete(null);
    }
  }

  /** Returns false after a failure. */
  private boolean attempt(Config config) throws InterruptedException {
    try (StateLock lock =
            StateLock.take(config.stateDir(), Duration.ofSeconds(2))
                .orElseThrow(
                    () ->
                        new Fault.Fatal(
                            "Another process has "
                                + config.stateDir()
                                + ", so the pipeline may be running there."));
        Membership others = host.isLasting() ? null : config.membership().orElse(null)) {
      AdminClient.forget(config.stateDir());
      Optional.ofNullable(others).ifPresent(Membership::reserve);
      serve(
          new Daemon(
              config, host.isLasting() ? Daemon.Role.DAEMON : Daemon.Role.ONCE, null, host.memory),
          config);
      return true;
    } catch (IOException
        | ExecutionException
        | RuntimeException
        | LinkageError
        | AssertionError e) {
      failed(e, config);
      return false;
    }
  }

  private void failed(Throwable thrown, Config config) {
    Throwable error =
        thrown instanceof ExecutionException ? requireNonNull(thrown.getCause()) : thrown;
    boolean foreseen = error instanceof Fault || error instanceof UncheckedIOException;
    String message =
        foreseen
            ? Commands.on(String.valueOf(error.getMessage()), config.file())
            : error.toString();
    if (!message.equals(failure)) {
      LOG.error(
          "{}\nIt has stopped, and the other pipelines go on.{}",
          message,
          host.isLasting() ? " It is tried again every " + RETRY.toSeconds() + " s." : "",
          foreseen ? null : error);
    }
    failure = message;
    tried.complete(null);
  }

  private void serve(Daemon started, Config config)
      throws IOException, InterruptedException, ExecutionException {
    try (Closeable served = host.admin().add(config.name(), controls(started), config.stateDir())) {
      daemon = started;
      failure = null;
      started.start();
      tried.complete(null);
      Optional<Status> end = Optional.empty();
      while (end.isEmpty()) {
        if (stopping.getCount() == 0) {
          started.stop();
        }
        end = started.await(LOOK);
      }
      last = end.get();
      if (!host.isLasting()) {
        started.catchUpOnMaintenance(() -> stopping.getCount() == 0);
      }
    } catch (ExecutionException e) {
      failed(e, config);
      throw e;
    } finally {
      daemon = null;
      // The next try, or another process, must not meet a thread of this one in the state folder.
      while (!started.close(RETRY)) {
        LOG.warn("A sink or a copy has not stopped yet.");
      }
    }
  }

  /** A reload of its file is the folder's business too. */
  private Controls controls(Daemon started) {
    return new Controls() {
      @Override
      public Pipeline pipeline() {
        return started.pipeline();
      }

      @Override
      public Status status() {
        return started.status();
      }

      @Override
      public boolean isLasting() {
        return started.isLasting();
      }

      @Override
      public CompletableFuture<Status> drain() {
        return started.drain();
      }

      @Override
      public CompletableFuture<Status> reload() {
        return host.reload(entry.file().getFileName().toString())
            .thenApply(
                result -> {
                  if (!result.errors().isEmpty()) {
                    throw new Fault.Usage(String.join("\n", result.errors()));
                  }
                  return started.status();
                });
      }
    };
  }

  /** For one that is running. Returns why it goes on as it was, if it does. */
  Optional<String> reload(Folder.Entry next) {
    Daemon present = daemon;
    try {
      if (next.error() != null || present == null) {
        throw Daemon.refusal(requireNonNullElse(next.error(), "It has just stopped. Try again."));
      }
      var unused = present.reload().join();
      entry = next;
      refusal = null;
    } catch (Fault | CompletionException e) {
      refusal =
          String.valueOf(
              (e instanceof CompletionException ? requireNonNull(e.getCause()) : e).getMessage());
    }
    return Optional.ofNullable(refusal);
  }

  /** The file is as it was when it was last applied. */
  void unchanged() {
    refusal = null;
  }

  /** It catches up first, if it is running and can. */
  void drain() {
    Daemon present = daemon;
    if (present == null) {
      stop();
    } else {
      var unused =
          present
              .drain()
              .whenComplete(
                  (status, error) -> {
                    if (error != null && !ended.isDone()) {
                      refusal = "It was stopped before it had caught up.";
                      stop();
                    }
                  });
    }
  }

  void stop() {
    stopping.countDown();
    Optional.ofNullable(daemon).ifPresent(Daemon::stop);
  }
}
