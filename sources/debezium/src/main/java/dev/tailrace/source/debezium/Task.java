package dev.tailrace.source.debezium;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.tailrace.pipeline.config.Plugins;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import io.debezium.bean.spi.BeanRegistry;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.kafka.common.metrics.PluginMetrics;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.apache.kafka.connect.source.SourceTaskContext;
import org.apache.kafka.connect.storage.OffsetStorageReader;
import org.jspecify.annotations.Nullable;

/**
 * One run of a connector. It is polled as Kafka Connect would, since Debezium's own engine stores
 * offsets by itself, and here only a sink may.
 */
final class Task implements AutoCloseable {
  /** The property by which Debezium's instances of our classes find their run. */
  static final String ID = "tailrace.task";

  private static final Map<String, Task> RUNNING = new ConcurrentHashMap<>();
  private static final AtomicLong COUNT = new AtomicLong();
  private static final Map<String, String> DEFAULTS =
      Map.of(
          "poll.interval.ms",
          "20",
          "heartbeat.interval.ms",
          "200",
          // An idle binlog connector sends a heartbeat only when its server does, at 0.8 times
          // this.
          "connect.keep.alive.interval.ms",
          "20000",
          "max.queue.size.in.bytes",
          String.valueOf(32 << 20),
          "executor.shutdown.timeout.ms",
          "1000",
          "errors.max.retries",
          "0",
          "extended.headers.enabled",
          "false",
          "tombstones.on.delete",
          "false");

  /** Where a connector is in its log. */
  record Offset(Map<String, ?> partition, Map<String, ?> place) {
    static Offset of(SourceRecord record) {
      return new Offset(record.sourcePartition(), record.sourceOffset());
    }
  }

  /** The schema history, one JSON record each. The connector's thread adds to it. */
  final List<String> history = new CopyOnWriteArrayList<>();

  /** What the connector knows of its tables, once it has read them. */
  volatile @Nullable BeanRegistry beans;

  private final String id = String.valueOf(COUNT.incrementAndGet());
  private final ClassLoader loader;
  private final Map<String, String> properties = new HashMap<>(DEFAULTS);
  private final SourceConnector connector;
  private @Nullable SourceTask task;

  /** Starts it at an offset, or as a new connector. */
  Task(
      Class<? extends SourceConnector> type,
      Map<String, String> given,
      @Nullable Offset from,
      List<String> earlier,
      ClassLoader loader) {
    this.loader = loader;
    history.addAll(earlier);
    properties.putAll(given);
    properties.put("connector.class", type.getName());
    Stream.of("schema.history.internal.", "post.processors.tailrace.")
        .forEach(prefix -> properties.put(prefix + ID, id));
    // Runs side by side would otherwise wait for one another's names in JMX.
    properties.put("custom.metric.tags", "run=" + id);
    connector = call(() -> type.getConstructor().newInstance());
    RUNNING.put(id, this);
    try {
      call(
          () -> {
            connector.start(properties);
            SourceTask made = (SourceTask) connector.taskClass().getConstructor().newInstance();
            made.initialize(new Context(properties, from));
            task = made;
            made.start(connector.taskConfigs(1).get(0));
            return made;
          });
    } catch (RuntimeException e) {
      close();
      throw String.valueOf(e.getMessage()).contains("Error configuring an instance")
          ? invalid()
          : e;
    }
  }

  static Task running(String id) {
    return requireNonNull(RUNNING.get(id));
  }

  private record Context(Map<String, String> configs, @Nullable Offset from)
      implements SourceTaskContext, OffsetStorageReader {
    @Override
    public OffsetStorageReader offsetStorageReader() {
      return this;
    }

    @Override
    public @Nullable PluginMetrics pluginMetrics() {
      return null;
    }

    @Override
    public <T> @Nullable Map<String, Object> offset(Map<String, T> partition) {
      // With no offset it would start at the end of the log.
      if (from != null && !from.partition().equals(partition)) {
        throw Source.otherHistory(
            "The connector now reads "
                + partition
                + ", and the mirrors come from "
                + from.partition()
                + ".");
      }
      return from == null ? null : new HashMap<>(from.place());
    }

    @Override
    public <T> Map<Map<String, T>, Map<String, Object>> offsets(
        Collection<Map<String, T>> partitions) {
      Map<Map<String, T>, Map<String, Object>> found = new HashMap<>();
      partitions.forEach(partition -> found.compute(partition, (same, none) -> offset(partition)));
      return found;
    }
  }

  /** The connector only logs what is wrong, unless it is asked. */
  private Fault invalid() {
    return new Fault.Usage(
        "source.properties: "
            + hide(
                call(() -> connector.validate(properties)).configValues().stream()
                    .flatMap(value -> value.errorMessages().stream())
                    .distinct()
                    .collect(joining(" "))));
  }

  /** Waits a moment if there are none. */
  List<SourceRecord> poll() {
    return call(() -> requireNonNullElse(requireNonNull(task).poll(), List.of()));
  }

  /** The record's envelope, if it is a row or a truncate. */
  static @Nullable Struct change(SourceRecord record) {
    return (record.value() instanceof Struct value
            && value.schema().field("after") != null
            && value.schema().field("op") != null)
        ? value
        : null;
  }

  /** The next poll tells the database. */
  void acknowledge(Offset offset) {
    call(
        () -> {
          SourceTask open = requireNonNull(task);
          open.commitRecord(
              new SourceRecord(offset.partition(), offset.place(), null, null, null), null);
          open.commit();
          return open;
        });
  }

  private <T> T call(Callable<T> work) {
    return Plugins.with(
        loader,
        () -> {
          try {
            return work.call();
          } catch (Fault e) {
            throw e;
          } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new Fault.Transient("Interrupted.", e);
          } catch (LinkageError e) {
            throw new Fault.Usage(
                "The connector lacks a jar, or is for another version of Debezium than the rest: "
                    + e
                    + ". Put all of its jars in the plugins folder.");
          } catch (Exception e) {
            throw new Fault.Transient(
                "Debezium: "
                    + hide(
                        requireNonNullElse(
                                ExceptionUtils.getRootCause(e).getMessage(),
                                ExceptionUtils.getRootCause(e).toString())
                            .replaceFirst("\\.?$", ".")),
                e);
          }
        });
  }

  /** Whether any cause of an error says this. */
  static Optional<MatchResult> says(Throwable error, Pattern pattern) {
    return ExceptionUtils.getThrowableList(error).stream()
        .flatMap(cause -> pattern.matcher(String.valueOf(cause.getMessage())).results())
        .findFirst();
  }

  private String hide(String message) {
    return properties.entrySet().stream()
        .filter(
            property ->
                property.getKey().matches("(?i).*(password|secret|connection\\.string|\\.url).*")
                    && !property.getValue().isEmpty())
        .map(Map.Entry::getValue)
        .reduce(message, (text, secret) -> text.replace(secret, "(hidden)"));
  }

  @Override
  public void close() {
    try {
      call(
          () -> {
            if (task != null) {
              task.stop();
            }
            connector.stop();
            return connector;
          });
    } catch (Fault alreadyBroken) { // It has stopped either way.
    } finally {
      RUNNING.remove(id);
    }
  }
}
