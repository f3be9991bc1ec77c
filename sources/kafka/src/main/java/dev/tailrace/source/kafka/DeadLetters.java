package dev.tailrace.source.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.kafka.Cluster;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends records that cannot be read to a topic, as they are, with where they were and why in
 * headers.
 */
final class DeadLetters implements AutoCloseable {
  /** Takes any cells. A record is tried on it first, since half a row cannot be taken back. */
  static final RowWriter TRIAL =
      (RowWriter)
          Proxy.newProxyInstance(
              RowWriter.class.getClassLoader(),
              new Class<?>[] {RowWriter.class},
              (proxy, method, arguments) -> null);

  private static final Logger LOG = LoggerFactory.getLogger(DeadLetters.class);

  private final Cluster cluster;
  private final String topic;
  private final List<Future<RecordMetadata>> unconfirmed = new ArrayList<>();
  private @Nullable KafkaProducer<byte[], byte[]> producer;
  private long count;

  DeadLetters(Cluster cluster, String topic) {
    this.cluster = cluster;
    this.topic = topic;
  }

  void send(ConsumerRecord<byte[], byte[]> record, String why) {
    if (producer == null) {
      var unused = cluster.ensure(new NewTopic(topic, Optional.empty(), Optional.empty()));
      producer = cluster.producer(null);
    }
    ProducerRecord<byte[], byte[]> letter =
        new ProducerRecord<>(
            topic, null, record.key(), record.value(), Arrays.asList(record.headers().toArray()));
    new TreeMap<>(
            Map.of(
                "topic",
                record.topic(),
                "partition",
                String.valueOf(record.partition()),
                "offset",
                String.valueOf(record.offset()),
                "error",
                why))
        .forEach((name, value) -> letter.headers().add("tailrace." + name, value.getBytes(UTF_8)));
    unconfirmed.add(producer.send(letter));
    if (Long.bitCount(++count) == 1) {
      LOG.warn(
          "{} of the records went to {}. The last: {}",
          count,
          topic,
          Unreadable.fault(record, why).getMessage());
    }
  }

  /** No mark may pass a record before its letter is stored. */
  void confirm() {
    unconfirmed.forEach(cluster::await);
    unconfirmed.clear();
  }

  @Override
  public void close() {
    if (producer != null) {
      producer.close(Duration.ZERO);
    }
  }
}
