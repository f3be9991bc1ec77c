package dev.tailrace.source.debezium;

import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.transform.Planner;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** {@code type: debezium}. */
public final class DebeziumConnector implements Connector.OfSource<DebeziumConnector.Config> {
  /**
   * The source's section of the config.
   *
   * @param connector the name of its class
   * @param quietPeriod how long it must send nothing before it counts as caught up
   */
  public record Config(
      String connector,
      Map<String, String> properties,
      @Nullable List<TablePattern> tables,
      @Nullable List<TablePattern> exclude,
      @Nullable Duration quietPeriod) {
    public Config {
      var unused = TableSelection.of(tables, exclude);
      Settings.check(connector, properties);
    }
  }

  @Override
  public String type() {
    return "debezium";
  }

  @Override
  public Class<Config> configType() {
    return Config.class;
  }

  @Override
  public Source create(Config config, Planner planner, Context context) {
    try {
      return (Source)
          new ConnectorLoader(context.plugins())
              .loadClass(DebeziumSource.class.getName())
              .getConstructor(Config.class, Planner.class, Context.class)
              .newInstance(config, planner, context);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.getMessage(), e);
    }
  }

  @Override
  public Optional<String> address(Config config) {
    return Optional.ofNullable(config.properties().get("database.hostname"))
        .map(
            host ->
                host
                    + Optional.ofNullable(config.properties().get("database.port"))
                        .map(port -> ":" + port)
                        .orElse(""));
  }
}
