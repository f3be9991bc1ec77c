package dev.tailrace.daemon.admin;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.daemon.config.Serving;
import io.micrometer.registry.otlp.OtlpConfig;
import io.micrometer.registry.otlp.OtlpMeterRegistry;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Sends the metrics to a collector at intervals. */
final class OtlpPush extends OtlpMeterRegistry {
  private final Supplier<List<FolderStatus.Pipeline>> status;
  private volatile @Nullable Meters meters;

  private OtlpPush(Serving.Otlp config, Supplier<List<FolderStatus.Pipeline>> status) {
    super(
        new OtlpConfig() {
          @Override
          public @Nullable String get(String key) {
            return null;
          }

          @Override
          public String url() {
            return config.url();
          }

          @Override
          public Duration step() {
            return requireNonNullElse(config.interval(), Duration.ofMinutes(1));
          }

          @Override
          public Map<String, String> headers() {
            return requireNonNullElse(config.headers(), Map.of());
          }

          @Override
          public Map<String, String> resourceAttributes() {
            return Map.of("service.name", "tailrace");
          }
        },
        io.micrometer.core.instrument.Clock.SYSTEM);
    this.status = status;
  }

  /** Closing their registry stops it. */
  static Meters start(
      Serving.Otlp config,
      Supplier<List<FolderStatus.Pipeline>> status,
      @Nullable String pipeline) {
    OtlpPush push = new OtlpPush(config, status);
    Meters meters = new Meters(push, pipeline);
    push.meters = meters;
    return meters;
  }

  @Override
  protected void publish() {
    Optional.ofNullable(meters).ifPresent(present -> present.update(status.get()));
    super.publish();
  }
}
