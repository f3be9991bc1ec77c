package dev.tailrace.daemon.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.tailrace.daemon.config.Listen;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.lang3.concurrent.BasicThreadFactory;

/** A server on one address, whose threads a slow client cannot use up for long. */
final class Http implements AutoCloseable {
  private static final int THREADS = 4;
  // The status of thousands of tables has megabytes, and much of it repeats.
  private static final int LARGE_BYTES = 1 << 18;

  static {
    System.setProperty("sun.net.httpserver.maxReqTime", "10");
    System.setProperty("jdk.httpserver.maxConnections", "200");
    System.setProperty("sun.net.httpserver.nodelay", "true");
  }

  private final HttpServer server;
  // The limit on connections bounds its queue.
  private final ExecutorService threads =
      Executors.newFixedThreadPool(
          THREADS,
          BasicThreadFactory.builder().namingPattern("tailrace-http").daemon(true).build());

  /**
   * @param key the config's, for errors
   */
  Http(Listen listen, String key) {
    try {
      server = HttpServer.create(listen.address(), 0);
    } catch (IOException e) {
      throw new Fault.Fatal(
          key
              + ": cannot listen on "
              + listen
              + " ("
              + e.getMessage()
              + "). Choose a free port, on an address of this machine.",
          e);
    }
  }

  void start(com.sun.net.httpserver.HttpHandler handler) {
    server.createContext("/", handler);
    server.setExecutor(threads);
    server.start();
  }

  InetSocketAddress address() {
    return server.getAddress();
  }

  static void send(HttpExchange exchange, int code, String type, byte[] body) throws IOException {
    try (exchange) {
      exchange.getResponseHeaders().set("Content-Type", type);
      exchange.getResponseHeaders().set("Cache-Control", "no-store");
      exchange.getResponseHeaders().set("X-Content-Type-Options", "nosniff");
      exchange
          .getResponseHeaders()
          .set(
              "Content-Security-Policy",
              "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'");
      String accepted = exchange.getRequestHeaders().getFirst("Accept-Encoding");
      if (body.length > LARGE_BYTES && accepted != null && accepted.contains("gzip")) {
        exchange.getResponseHeaders().set("Content-Encoding", "gzip");
        exchange.sendResponseHeaders(code, 0);
        try (OutputStream out = new GZIPOutputStream(exchange.getResponseBody(), 1 << 13)) {
          out.write(body);
        }
      } else {
        exchange.sendResponseHeaders(code, body.length);
        exchange.getResponseBody().write(body);
      }
    }
  }

  static void sendJson(HttpExchange exchange, int code, Object body) throws IOException {
    send(exchange, code, "application/json", Json.write(body).getBytes(UTF_8));
  }

  static void refuse(HttpExchange exchange, int code, String message) throws IOException {
    sendJson(exchange, code, new Endpoint.Refusal(Endpoint.VERSION, message));
  }

  /** The method, and the path after its known start. */
  static String request(HttpExchange exchange, String start) {
    return exchange.getRequestMethod()
        + " "
        + exchange.getRequestURI().getPath().substring(start.length());
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }
}
