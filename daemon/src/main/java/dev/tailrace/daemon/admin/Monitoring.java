package dev.tailrace.daemon.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import dev.tailrace.daemon.config.Serving;
import dev.tailrace.pipeline.runtime.Health;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Health and metrics: on the admin address, and on one of their own and by OTLP if the config says
 * so.
 */
final class Monitoring implements AutoCloseable {
  private final Supplier<List<FolderStatus.Pipeline>> status;
  private final boolean alone;
  private @Nullable Http server;
  private @Nullable Meters pushed;
  // Made for the first scrape, so that a short run does not pay for it.
  private @Nullable Meters scraped;

  /**
   * @param alone whether the process is that of one pipeline
   */
  Monitoring(Serving.Metrics config, Supplier<List<FolderStatus.Pipeline>> status, boolean alone) {
    this.alone = alone;
    this.status = status;
    if (config.listen() != null) {
      server = new Http(config.listen(), "metrics.listen");
      server.start(
          exchange -> {
            if (!serve(exchange)) {
              Http.refuse(exchange, 404, "This address serves /healthz, /readyz and /metrics.");
            }
          });
    }
    if (config.otlp() != null) {
      pushed = OtlpPush.start(config.otlp(), status, owner());
    }
  }

  private @Nullable String owner() {
    return alone ? status.get().get(0).name() : null;
  }

  /** Returns whether the request was for this. */
  boolean serve(HttpExchange exchange) throws IOException {
    switch (Http.request(exchange, "")) {
      // A pipeline that cannot go on ends the process, and a restart fixes nothing else.
      case "GET /healthz" -> send(exchange, 200, "alive\n");
      case "GET /readyz" -> {
        boolean ready =
            status.get().stream()
                .map(FolderStatus.Pipeline::status)
                .anyMatch(own -> own != null && Health.isReady(own));
        send(exchange, ready ? 200 : 503, ready ? "ready\n" : "not ready\n");
      }
      case "GET /metrics" ->
          Http.send(
              exchange, 200, "text/plain; version=0.0.4; charset=utf-8", scrape().getBytes(UTF_8));
      default -> {
        return false;
      }
    }
    return true;
  }

  private synchronized String scrape() {
    if (scraped == null) {
      scraped = new Meters(new PrometheusMeterRegistry(PrometheusConfig.DEFAULT), owner());
    }
    scraped.update(status.get());
    return ((PrometheusMeterRegistry) scraped.registry()).scrape();
  }

  private static void send(HttpExchange exchange, int code, String text) throws IOException {
    Http.send(exchange, code, "text/plain; charset=utf-8", text.getBytes(UTF_8));
  }

  @Override
  public void close() {
    Optional.ofNullable(server).ifPresent(Http::close);
    Optional.ofNullable(pushed).ifPresent(meters -> meters.registry().close());
  }
}
