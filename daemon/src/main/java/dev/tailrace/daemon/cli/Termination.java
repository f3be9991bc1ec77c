package dev.tailrace.daemon.cli;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jline.utils.Signals;

/**
 * Turns SIGTERM and Ctrl-C into an orderly stop. A shutdown hook would not do: the libraries' own
 * hooks would end their threads beside it, in the middle of the last commit.
 */
final class Termination implements AutoCloseable {
  // The pipeline waits 5 s for a barrier, and its threads get 2 s more.
  private static final int PATIENCE_SECONDS = 9;

  private final Map<String, Object> earlierHandlers = new HashMap<>();
  private volatile boolean signalled;

  Termination(Runnable stop) {
    for (String signal : List.of("TERM", "INT")) {
      earlierHandlers.put(
          signal,
          Signals.register(
              signal,
              () -> {
                signalled = true;
                stop.run();
                // The last commit stands whenever the process ends, so a stop that drags on is no
                // failure.
                CompletableFuture.delayedExecutor(PATIENCE_SECONDS, TimeUnit.SECONDS)
                    .execute(() -> Runtime.getRuntime().halt(0));
              }));
    }
  }

  void onHangUp(Runnable action) {
    earlierHandlers.put("HUP", Signals.register("HUP", action));
  }

  boolean signalled() {
    return signalled;
  }

  @Override
  public void close() {
    earlierHandlers.forEach(Signals::unregister);
  }
}
