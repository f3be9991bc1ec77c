package dev.tailrace.daemon.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.Command;
import dev.tailrace.pipeline.runtime.Pipeline;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.MessageDigest;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;

/**
 * Serves {@code GET /status}, {@code POST /drain} and {@code POST /tables}, which answer with a
 * status, and {@code POST /verify}.
 */
public final class AdminServer implements AutoCloseable {
  private static final int MAX_BODY_BYTES = 1 << 20;

  private final Pipeline pipeline;
  private final Path file;
  private final HttpServer server;
  private final byte[] authorization;
  // Has one party for the server, and one for each answer that is owed.
  private final Phaser answers = new Phaser(1);

  /** The caller holds the state folder's lock. */
  public AdminServer(Pipeline pipeline, Path stateDir) throws IOException {
    this.pipeline = pipeline;
    this.file = Endpoint.file(stateDir);
    String token = UUID.randomUUID().toString();
    this.authorization = ("Bearer " + token).getBytes(UTF_8);
    this.server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/", this::handle);
    // A temporary file has mode 0600.
    Path draft =
        Files.writeString(
            Files.createTempFile(stateDir, "admin", ".new"),
            Json.write(new Endpoint(Endpoint.VERSION, server.getAddress().getPort(), token)));
    Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    server.start();
  }

  private void handle(HttpExchange exchange) throws IOException {
    String given =
        Objects.requireNonNullElse(exchange.getRequestHeaders().getFirst("Authorization"), "");
    if (!MessageDigest.isEqual(given.getBytes(UTF_8), authorization)) {
      refuse(exchange, 401, "The token is missing or wrong.");
      return;
    }
    switch (exchange.getRequestMethod() + " " + exchange.getRequestURI().getPath()) {
      case "GET /status" -> send(exchange, 200, pipeline.status());
      case "POST /drain" -> answer(exchange, pipeline.submit(new Command.Drain()));
      case "POST /tables" -> answer(exchange, Command.OnTables.class, pipeline::submit);
      case "POST /verify" -> answer(exchange, Command.Verify.class, pipeline::verify);
      default -> refuse(exchange, 404, "There is no such request.");
    }
  }

  private <C> void answer(
      HttpExchange exchange, Class<C> type, Function<C, CompletableFuture<?>> command)
      throws IOException {
    try {
      answer(
          exchange,
          command.apply(
              Json.MAPPER.readValue(exchange.getRequestBody().readNBytes(MAX_BODY_BYTES), type)));
    } catch (JsonProcessingException e) {
      refuse(exchange, 400, "The request is not a command: " + e.getOriginalMessage());
    }
  }

  private void answer(HttpExchange exchange, CompletableFuture<?> reply) {
    answers.register();
    var unused =
        reply.whenCompleteAsync(
            (status, failure) -> {
              Throwable error =
                  failure instanceof CompletionException ? failure.getCause() : failure;
              try {
                if (error == null) {
                  send(exchange, 200, status);
                } else {
                  refuse(
                      exchange,
                      error instanceof Fault.Usage ? 400 : 500,
                      String.valueOf(error.getMessage()));
                }
              } catch (IOException clientGone) {
                // The command stands, whether or not anybody waits for it.
              } finally {
                answers.arriveAndDeregister();
              }
            });
  }

  private static void refuse(HttpExchange exchange, int code, String message) throws IOException {
    send(exchange, code, new Endpoint.Refusal(Endpoint.VERSION, message));
  }

  private static void send(HttpExchange exchange, int code, Object body) throws IOException {
    byte[] bytes = Json.write(body).getBytes(UTF_8);
    try (exchange) {
      exchange.getResponseHeaders().set("Content-Type", "application/json");
      exchange.sendResponseHeaders(code, bytes.length);
      exchange.getResponseBody().write(bytes);
    }
  }

  @Override
  public void close() throws IOException {
    Files.deleteIfExists(file);
    try {
      answers.awaitAdvanceInterruptibly(answers.arrive(), 1, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (TimeoutException unanswerable) {
      // Its client sees the connection close.
    }
    server.stop(0);
  }
}
