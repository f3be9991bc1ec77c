package dev.tailrace.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.Status;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.awaitility.Awaitility;

/** A rig's daemon, as each of those who watch it sees it. */
record Watched(Rig rig) {
  private static final HttpClient HTTP = HttpClient.newHttpClient();

  private HttpResponse<String> get(String path) throws IOException, InterruptedException {
    JsonNode endpoint = Json.tree(rig.output(".tailrace/" + rig.db.name() + "/admin.json"));
    return HTTP.send(
        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + endpoint.get("port") + path))
            .header("Authorization", "Bearer " + endpoint.get("token").asText())
            .build(),
        HttpResponse.BodyHandlers.ofString());
  }

  /** From the daemon itself, and never from the sinks. */
  Status status() throws IOException, InterruptedException {
    return Json.read(get("/status").body(), Status.VERSION, Status.class);
  }

  Status await(Predicate<Status> test) {
    AtomicReference<Status> last = new AtomicReference<>();
    rig.eventually(
        () -> {
          last.set(status());
          assertThat(last.get()).matches(test);
        });
    return last.get();
  }

  /** Checks each status on the way to the one that ends the wait, which it returns. */
  Status assertUntil(Consumer<Status> invariant, Predicate<Status> end) {
    return Awaitility.await()
        .atMost(Duration.ofMinutes(4))
        .pollInterval(Duration.ofMillis(250))
        .pollInSameThread()
        .until(
            this::status,
            status -> {
              invariant.accept(status);
              return end.test(status);
            });
  }

  boolean isReady() throws IOException, InterruptedException {
    return get("/readyz").statusCode() == 200;
  }

  /** The highest value among a metric's series. */
  double metric(String name) throws IOException, InterruptedException {
    return get("/metrics")
        .body()
        .lines()
        .filter(line -> line.startsWith("tailrace_" + name + "{"))
        .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
        .max()
        .orElseThrow(() -> new AssertionError("no metric " + name));
  }

  /**
   * Expects that the command, the metric and the shipped alerts agree, and returns the command's
   * text.
   */
  String assertUnhealthy(String... alerts) throws IOException, InterruptedException {
    Rig.Result text = rig.cli("status");
    assertThat(text.code()).as("%s", text).isEqualTo(1);
    assertThat(text.out()).doesNotContain("healthy");
    assertThat(metric("healthy")).isZero();
    assertAlerts(alerts);
    return text.out();
  }

  void assertHealthy() throws IOException, InterruptedException {
    assertThat(rig.ok(rig.cli("status")).out()).contains(", and healthy");
    assertThat(metric("healthy")).isOne();
    assertThat(isReady()).isTrue();
    assertAlerts();
  }

  /**
   * Just these of the shipped alerts fire, once the metrics have stayed as they are for 20 minutes.
   */
  private void assertAlerts(String... names) throws IOException, InterruptedException {
    String series =
        get("/metrics")
            .body()
            .lines()
            .filter(line -> line.startsWith("tailrace_"))
            .map(line -> line.replaceFirst("(.*) (\\S+)", "{series: '$1', values: '$2x20'}"))
            .collect(joining(", "));
    Path test =
        Files.writeString(
            rig.folder.resolve("alerts-test.yaml"),
            """
        rule_files: ['%s']
        tests:
          - interval: 1m
            input_series: [{series: 'up{job="tailrace"}', values: 1x20}, %s]
            promql_expr_test:
              - expr: group by (alertname) (ALERTS{alertstate="firing", severity!="info"})
                eval_time: 20m
                exp_samples: [%s]
        """
                .formatted(
                    Rig.HOME.resolve("config/monitoring/alerts.yaml"),
                    series,
                    Arrays.stream(names)
                        .map(name -> "{labels: '{alertname=\"Tailrace" + name + "\"}', value: 1}")
                        .collect(joining(", "))));
    Process promtool =
        new ProcessBuilder("promtool", "test", "rules", test.toString())
            .redirectErrorStream(true)
            .start();
    String output = new String(promtool.getInputStream().readAllBytes(), UTF_8);
    assertThat(promtool.waitFor()).as(output).isZero();
  }

  /** The web page, once a browser has run its script. */
  String page() throws IOException, InterruptedException {
    return page(rig.file);
  }

  String page(Path config) throws IOException, InterruptedException {
    Process browser =
        new ProcessBuilder(
                "chromium",
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--no-first-run",
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + rig.folder.resolve("browser"),
                "--virtual-time-budget=900",
                "--dump-dom",
                rig.ok(Rig.command("page", config.toString())).out().strip())
            .redirectError(ProcessBuilder.Redirect.DISCARD)
            .start();
    String page = new String(browser.getInputStream().readAllBytes(), UTF_8);
    assertThat(browser.waitFor()).isZero();
    return page;
  }
}
