package dev.tailrace.daemon.config;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.pipeline.config.TableRules;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Source;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;

/**
 * A pipeline's file, checked, with its defaults filled in and its paths made absolute.
 *
 * @param file as the user typed it
 */
public record Config(
    Path file,
    String name,
    SourceSpec<?> source,
    Map<String, SinkSpec<?>> sinks,
    TableRules rules,
    BatchLimits batch,
    Duration commitInterval,
    Path stateDir,
    long memory) {
  public record SourceSpec<C>(Connector.OfSource<C> connector, C config) {
    public Source create(TableRules rules, Connector.Context context) {
      return connector.create(config, rules, context);
    }
  }

  public record SinkSpec<C>(Connector.OfSink<C> connector, C config) {
    public Sink create(Connector.Context context) {
      return connector.create(config, context);
    }
  }
}
