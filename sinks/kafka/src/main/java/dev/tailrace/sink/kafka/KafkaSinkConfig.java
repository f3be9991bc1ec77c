package dev.tailrace.sink.kafka;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.kafka.Cluster;
import dev.tailrace.kafka.Format;
import dev.tailrace.kafka.TopicPrefix;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The sink's section of the config.
 *
 * @param topicPrefix null for the pipeline's name
 * @param schemas whether each key and value has its schema beside it
 * @param reuseTopics whether to go on in topics that another program has filled
 * @param partitions of a new topic; null for the broker's default
 */
public record KafkaSinkConfig(
    List<String> brokers,
    @Nullable Format format,
    @Nullable TopicPrefix topicPrefix,
    @Nullable Boolean schemas,
    @Nullable Boolean tombstones,
    @Nullable Boolean truncates,
    @Nullable Boolean reuseTopics,
    @Nullable Integer partitions,
    @Nullable Integer replicationFactor,
    @Nullable Map<String, String> properties) {
  public KafkaSinkConfig {
    new Cluster(brokers, properties).close();
    if (format == Format.JSON) {
      throw new IllegalArgumentException(
          "a sink writes 'format: debezium-json' or 'format: arrow'");
    }
    if (format == Format.ARROW
        && Stream.of(schemas, tombstones, truncates, reuseTopics, partitions)
            .anyMatch(Objects::nonNull)) {
      throw new IllegalArgumentException(
          "schemas, tombstones, truncates, reuse_topics and partitions go with 'format: debezium-json'");
    }
    if (Stream.of(partitions, replicationFactor)
        .anyMatch(count -> count != null && (count < 1 || count > Short.MAX_VALUE))) {
      throw new IllegalArgumentException(
          "partitions and replication_factor must be from 1 to " + Short.MAX_VALUE);
    }
  }

  Format chosenFormat() {
    return requireNonNullElse(format, Format.DEBEZIUM_JSON);
  }

  boolean hasSchemas() {
    return !Boolean.FALSE.equals(schemas);
  }

  Optional<Short> replicas() {
    return Optional.ofNullable(replicationFactor).map(Integer::shortValue);
  }

  Cluster cluster() {
    return new Cluster(brokers, properties);
  }
}
