package dev.tailrace.daemon.config;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What a daemon serves over HTTP, and where it sends its metrics. */
public record Serving(Admin admin, Metrics metrics) {
  private static final Pattern TOKEN = Pattern.compile("[\\w.~+/=-]{16,}");
  private static final Pattern HOST = Pattern.compile("\\[[0-9a-fA-F:.]+]|[\\w.-]+");

  public static final Serving DEFAULT =
      new Serving(new Admin(null, null, null), new Metrics(null, null));

  /**
   * The controls and the web page.
   *
   * @param hosts the names by which they may be reached, beside those of loopback
   * @param token null for a new one at each start
   */
  public record Admin(
      @Nullable Listen listen, @Nullable List<String> hosts, @Nullable String token) {
    public Admin {
      if (listen != null
          && !listen.address().getAddress().isLoopbackAddress()
          && (hosts == null || hosts.isEmpty())) {
        throw new IllegalArgumentException(
            "beyond loopback, the controls answer only to the names under 'hosts'. Add them, as in 'hosts: [tailrace.internal]'; or for metrics and health alone, use metrics.listen");
      }
      if (hosts != null && !hosts.stream().allMatch(HOST.asMatchPredicate())) {
        throw new IllegalArgumentException(
            "'hosts' takes names and addresses, with no scheme, port or pattern");
      }
      if (token != null && !TOKEN.matcher(token).matches()) {
        throw new IllegalArgumentException(
            "a token needs at least 16 letters and digits; `openssl rand -hex 24` makes one");
      }
    }

    public Listen address() {
      return requireNonNullElse(listen, Listen.FREE_PORT);
    }

    @Override
    public String toString() {
      return "admin on " + address();
    }
  }

  public record Metrics(@Nullable Listen listen, @Nullable Otlp otlp) {}

  public record Otlp(
      String url, @Nullable Duration interval, @Nullable Map<String, String> headers) {
    public Otlp {
      if (!url.matches("https?://[^\\s/@]+(/\\S*)?")) {
        throw new IllegalArgumentException(
            "url must be like http://collector:4318/v1/metrics, with any login under 'headers'");
      }
    }

    @Override
    public String toString() {
      return "OTLP";
    }
  }
}
