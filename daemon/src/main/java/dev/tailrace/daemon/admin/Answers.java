package dev.tailrace.daemon.admin;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.sun.net.httpserver.HttpExchange;
import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** The answers that a server owes for commands that take their time. */
final class Answers {
  private static final int MAX_BODY_BYTES = 1 << 20;

  /** Serves one request, whose body has been read. */
  @FunctionalInterface
  interface Handler {
    void handle(byte[] body) throws IOException;
  }

  // Has one party for the server, and one for each answer that is owed.
  private final Phaser owed = new Phaser(1);

  static void serve(HttpExchange exchange, Handler handler) throws IOException {
    // Until a request is read to its end, the server counts the wait for its answer against it.
    byte[] body = exchange.getRequestBody().readNBytes(MAX_BODY_BYTES + 1);
    if (body.length > MAX_BODY_BYTES) {
      Http.refuse(exchange, 413, "A request may have 1 MB. Name tables by patterns.");
      return;
    }
    try {
      handler.handle(body);
    } catch (JsonProcessingException e) {
      Http.refuse(exchange, 400, "The request is not a command: " + e.getOriginalMessage());
    } catch (Fault.Usage e) {
      Http.refuse(exchange, 400, String.valueOf(e.getMessage()));
    }
  }

  void send(HttpExchange exchange, CompletableFuture<?> reply) {
    owed.register();
    var unused =
        reply.whenCompleteAsync(
            (status, failure) -> {
              Throwable error =
                  failure instanceof CompletionException ? failure.getCause() : failure;
              try {
                if (error == null) {
                  Http.sendJson(exchange, 200, status);
                } else {
                  Http.refuse(
                      exchange,
                      error instanceof Fault.Usage ? 400 : 500,
                      String.valueOf(error.getMessage()));
                }
              } catch (IOException clientGone) {
                // The command stands, whether or not anybody waits for it.
              } finally {
                owed.arriveAndDeregister();
              }
            });
  }

  /** Waits a few seconds for them. */
  void settle() {
    try {
      owed.awaitAdvanceInterruptibly(owed.arrive(), 5, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (TimeoutException unanswerable) {
      // Its client sees the connection close.
    }
  }
}
