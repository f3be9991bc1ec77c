package dev.tailrace.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Json;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Reads the compacted topic in which a sink commits its tables' entries and its progress record,
 * together with their rows.
 */
public final class StateTopic implements AutoCloseable {
  private static final String TABLE = "table ";
  private static final String PROGRESS = "progress ";

  private final Cluster cluster;
  private final TopicPartition partition;
  private final Map<String, TableEntry> tables = new HashMap<>();
  private final Map<String, String> progress = new HashMap<>();
  private @Nullable KafkaConsumer<byte[], byte[]> consumer;
  private String topicId = "";
  private long read;

  public StateTopic(Cluster cluster, TopicPrefix prefix) {
    this.cluster = cluster;
    this.partition = new TopicPartition(prefix.stateTopic(), 0);
  }

  public NewTopic definition(Optional<Short> replicas) {
    // The lag keeps an entry in place for a reader that is on its way to the next.
    return new NewTopic(partition.topic(), Optional.of(1), replicas)
        .configs(
            Map.of(
                "cleanup.policy",
                "compact",
                "segment.bytes",
                String.valueOf(32 << 20),
                "segment.ms",
                "600000",
                "min.compaction.lag.ms",
                "60000",
                "max.message.bytes",
                String.valueOf(30 << 20)));
  }

  public ProducerRecord<byte[], byte[]> record(TableEntry entry) {
    return record(TABLE + entry.table(), Json.write(entry));
  }

  public ProducerRecord<byte[], byte[]> progressRecord(String pipeline, String text) {
    return record(PROGRESS + pipeline, text);
  }

  private ProducerRecord<byte[], byte[]> record(String key, String value) {
    return new ProducerRecord<>(
        partition.topic(), partition.partition(), key.getBytes(UTF_8), value.getBytes(UTF_8));
  }

  /** Reads up to the end of the last whole transaction, and returns whether the topic exists. */
  public boolean catchUp() {
    TopicDescription topic = cluster.describe(List.of(partition.topic())).get(partition.topic());
    String id = topic == null ? "" : topic.topicId().toString();
    if (!id.equals(topicId)) {
      tables.clear();
      progress.clear();
      topicId = id;
      read = 0;
    }
    if (topic == null) {
      return false;
    }
    long end =
        requireNonNull(cluster.offsets(List.of(partition), OffsetSpec.latest()).get(partition));
    if (end > read) {
      consumer = consumer == null ? cluster.consumer() : consumer;
      Map<String, byte[]> latest = new HashMap<>();
      cluster.read(
          consumer,
          partition,
          Math.max(
              read,
              requireNonNull(
                  cluster.offsets(List.of(partition), OffsetSpec.earliest()).get(partition))),
          end,
          record -> latest.put(new String(record.key(), UTF_8), record.value()));
      latest.forEach(this::take);
      read = end;
    }
    return true;
  }

  private void take(String key, byte @Nullable [] value) {
    String text = value == null ? null : new String(value, UTF_8);
    if (key.startsWith(TABLE)) {
      tables.compute(
          key,
          (same, old) ->
              text == null ? null : Json.read(text, TableEntry.VERSION, TableEntry.class));
    } else {
      progress.compute(key, (same, old) -> text);
    }
  }

  public Map<TableId, TableEntry> tables() {
    return tables.values().stream().collect(toMap(TableEntry::table, entry -> entry));
  }

  public Optional<String> progress(String pipeline) {
    return Optional.ofNullable(progress.get(PROGRESS + pipeline));
  }

  @Override
  public void close() {
    if (consumer != null) {
      consumer.close(CloseOptions.timeout(Duration.ZERO));
    }
    consumer = null;
  }
}
