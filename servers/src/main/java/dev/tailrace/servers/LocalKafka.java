package dev.tailrace.servers;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.apache.commons.io.FileUtils;

/**
 * One node in KRaft mode, which is both broker and controller. Its second port takes SASL PLAIN.
 */
public final class LocalKafka implements AutoCloseable {
  public static final String USER = "tailrace";

  private final ServerProcess process = new ServerProcess("kafka");
  private final int saslPort = ServerProcess.freePort();
  private final String password = UUID.randomUUID().toString();
  private final String settings = process.home.resolve("server.properties").toString();

  public LocalKafka() {
    try {
      Files.writeString(
          Path.of(settings),
"""
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%2$d
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:%1$d,CONTROLLER://127.0.0.1:%2$d,SASL_PLAINTEXT://127.0.0.1:%3$d
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%4$s="%5$s";
log.dirs=data
offsets.topic.replication.factor=1
          offsets.topic.num.partitions=1
          group.initial.rebalance.delay.ms=0
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=4194304
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
"""
              .formatted(process.port, ServerProcess.freePort(), saslPort, USER, password));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    process.run(
        Programs.java(
            "-XX:TieredStopAtLevel=1",
            "kafka.tools.StorageTool",
            "format",
            "-t",
            UUID.randomUUID().toString().replace("-", "").substring(0, 21) + "A",
            "-c",
            settings));
    start();
  }

  /** Starts it again after {@link #kill}. */
  public void start() {
    process.start(
        Programs.java(
            "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "kafka.Kafka", settings),
        () -> process.log().contains("Kafka Server started"));
  }

  public void kill() {
    process.kill();
  }

  /** What its topics take on disk. */
  public long bytes() {
    return FileUtils.sizeOf(process.home.resolve("data").toFile());
  }

  public String brokers() {
    return "127.0.0.1:" + process.port;
  }

  public String saslBrokers() {
    return "127.0.0.1:" + saslPort;
  }

  public String password() {
    return password;
  }

  @Override
  public void close() {
    process.close();
  }
}
