package dev.tailrace.source.kafka;

import static java.util.Objects.requireNonNull;

import dev.tailrace.kafka.Cluster;
import dev.tailrace.kafka.Format;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Membership;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.transform.NamedTables;
import dev.tailrace.pipeline.transform.Planner;
import java.util.Optional;

/** {@code type: kafka}. */
public final class KafkaSourceConnector implements Connector.OfSource<KafkaSourceConfig> {
  @Override
  public String type() {
    return "kafka";
  }

  @Override
  public Class<KafkaSourceConfig> configType() {
    return KafkaSourceConfig.class;
  }

  @Override
  public Source create(KafkaSourceConfig config, Planner planner, Context context) {
    Cluster cluster = new Cluster(config.brokers(), config.properties());
    NamedTables named =
        new NamedTables(
            TableSelection.of(config.tables(), config.exclude()),
            KafkaSourceConfig.DEFAULT_SCHEMA,
            planner);
    return config.chosenFormat() == Format.ARROW
        ? new ArrowSource(cluster, named, requireNonNull(config.topicPrefix()), context.allocator())
        : new JsonSource(cluster, named, config);
  }

  @Override
  public boolean hasWorkers(KafkaSourceConfig config) {
    return config.group() != null;
  }

  @Override
  public Optional<Membership> membership(KafkaSourceConfig config, String pipeline) {
    return Optional.ofNullable(config.group()).map(name -> new Group(name, config));
  }

  @Override
  public Optional<String> address(KafkaSourceConfig config) {
    return Optional.of(new Cluster(config.brokers(), config.properties()).brokers());
  }
}
