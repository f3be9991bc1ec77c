package dev.tailrace.daemon.cli;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Turns SIGTERM and Ctrl-C into an orderly stop, with the exit code that the command gives. */
final class Termination implements AutoCloseable {
  // The pipeline waits 5 s for a barrier, and its threads get 2 s more.
  private static final int PATIENCE_SECONDS = 9;
  private static final CompletableFuture<Integer> EXIT_CODE = new CompletableFuture<>();

  private final Thread hook;
  private volatile boolean signalled;

  Termination(Runnable stop) {
    hook =
        new Thread(
            () -> {
              signalled = true;
              stop.run();
              // The last commit stands whenever the process ends, so a stop that drags on is no
              // failure.
              Runtime.getRuntime()
                  .halt(EXIT_CODE.completeOnTimeout(0, PATIENCE_SECONDS, TimeUnit.SECONDS).join());
            });
    Runtime.getRuntime().addShutdownHook(hook);
  }

  boolean signalled() {
    return signalled;
  }

  static void exit(int code) {
    EXIT_CODE.complete(code);
    System.exit(code);
  }

  @Override
  public void close() {
    try {
      Runtime.getRuntime().removeShutdownHook(hook);
    } catch (IllegalStateException shuttingDown) {
      // The hook is running, and waits for the exit code.
    }
  }
}
