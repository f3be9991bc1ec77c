package dev.tailrace.daemon.admin;

import dev.tailrace.pipeline.runtime.Release;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.Verified;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.jvm.JvmMemoryMetrics;
import io.micrometer.core.instrument.binder.system.ProcessorMetrics;
import io.micrometer.core.instrument.binder.system.UptimeMetrics;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** A status as metrics. docs/reference/operations.md lists them. */
final class Meters {
  private record Key(String name, Tags tags) {}

  private final MeterRegistry registry;
  private final Map<Key, Meter> meters = new HashMap<>();
  private volatile Map<Key, Double> values = Map.of();

  /**
   * @param pipeline whose the figures of the process are, if it has only one
   */
  Meters(MeterRegistry registry, @Nullable String pipeline) {
    this.registry = registry;
    if (pipeline != null) {
      registry.config().commonTags("pipeline", pipeline);
    }
    Gauge.builder("tailrace.build", () -> 1)
        .tags("version", Release.VERSION, "commit", Release.COMMIT)
        .register(registry);
    new JvmMemoryMetrics().bindTo(registry);
    new ProcessorMetrics().bindTo(registry);
    new UptimeMetrics().bindTo(registry);
  }

  MeterRegistry registry() {
    return registry;
  }

  /** What the status no longer has is dropped. */
  synchronized void update(List<FolderStatus.Pipeline> pipelines) {
    Map<Key, Double> latest = new HashMap<>();
    for (FolderStatus.Pipeline pipeline : pipelines) {
      Map<Key, Double> own = new HashMap<>();
      put(own, "healthy", Tags.empty(), flag(pipeline.healthy() && pipeline.status() != null));
      Optional.ofNullable(pipeline.status()).ifPresent(status -> read(status, own));
      own.forEach(
          (key, value) ->
              latest.put(new Key(key.name(), key.tags().and("pipeline", pipeline.name())), value));
    }
    values = latest;
    meters
        .entrySet()
        .removeIf(
            entry -> {
              boolean gone = !latest.containsKey(entry.getKey());
              if (gone) {
                registry.remove(entry.getValue());
              }
              return gone;
            });
    latest.keySet().forEach(key -> meters.computeIfAbsent(key, this::register));
  }

  private Meter register(Key key) {
    ToDoubleFunction<Meters> value = self -> self.values.getOrDefault(key, 0.0);
    return key.name().endsWith(".total")
        ? FunctionCounter.builder(StringUtils.substringBeforeLast(key.name(), "."), this, value)
            .tags(key.tags())
            .register(registry)
        : Gauge.builder(key.name(), this, value).tags(key.tags()).register(registry);
  }

  private static void read(Status status, Map<Key, Double> into) {
    put(into, "source.up", Tags.empty(), flag(status.sourceError() == null));
    put(into, "starting", Tags.empty(), flag(status.starting()));
    put(into, "status.age.seconds", Tags.empty(), status.ageSeconds());
    put(into, "alarm", Tags.empty(), flag(status.alarm() != null));
    put(into, "log.held.bytes", Tags.empty(), status.logHeldBytes());
    put(into, "spool.bytes", Tags.empty(), status.spoolBytes());
    put(into, "held", Tags.empty(), status.held().size());
    put(into, "rows.read.total", Tags.empty(), status.rowsRead());
    put(into, "copy.left.seconds", Tags.empty(), status.copySecondsLeft());
    status
        .changes()
        .forEach(
            (sink, changes) -> {
              put(into, "changes.total", Tags.of("sink", sink), changes);
              put(
                  into,
                  "sink.up",
                  Tags.of("sink", sink),
                  flag(!status.sinkErrors().containsKey(sink)));
            });
    for (Status.Table table : status.tables()) {
      Tags tags = Tags.of("sink", table.sink(), "table", table.table());
      put(into, "table.state", tags.and("state", table.state().toString()), 1);
      put(into, "table.rows", tags, table.rows());
      put(into, "table.lag.bytes", tags, table.lagBytes());
      put(into, "table.lag.seconds", tags, table.lagSeconds());
      put(into, "table.lag.records", tags, table.lagRecords());
      put(into, "table.late.seconds", tags, table.lateSeconds());
      put(into, "table.stalled", tags, flag(table.stalledSeconds() != null));
      if (table.repaired() != null) {
        put(into, "table.repaired.timestamp.seconds", tags, table.repaired().atMillis() / 1000);
        put(into, "table.repaired.keys", tags, table.repaired().differences());
      }
      put(into, "table.copied.rows", tags, table.copiedRows());
      put(into, "table.over.limit", tags, table.overLimit() == null ? null : 1);
      put(into, "table.maintenance.failed", tags, table.maintenanceError() == null ? null : 1);
      if (table.verified() != null && table.verified().outcome() != Verified.Outcome.UNVERIFIED) {
        put(
            into,
            "table.differs",
            tags,
            flag(table.verified().outcome() == Verified.Outcome.DIFFERS));
        put(into, "table.verified.timestamp.seconds", tags, table.verified().atMillis() / 1000);
      }
    }
  }

  private static int flag(boolean set) {
    return set ? 1 : 0;
  }

  private static void put(Map<Key, Double> into, String name, Tags tags, @Nullable Number value) {
    if (value != null) {
      into.put(new Key("tailrace." + name, tags), value.doubleValue());
    }
  }
}
