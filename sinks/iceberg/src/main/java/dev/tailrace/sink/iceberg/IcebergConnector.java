package dev.tailrace.sink.iceberg;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** {@code type: iceberg}. */
public final class IcebergConnector implements Connector.OfSink<IcebergConnector.Config> {
  /** The sink's section of the config. */
  public record Config(Path warehouse) {
    public Config {
      if (Files.exists(warehouse) && !Files.isDirectory(warehouse)) {
        throw new IllegalArgumentException(
            warehouse + " is a file, and a warehouse must be a folder");
      }
    }
  }

  @Override
  public String type() {
    return "iceberg";
  }

  @Override
  public Class<Config> configType() {
    return Config.class;
  }

  @Override
  public Sink create(Config config, Feed feed, Context context) {
    return new IcebergSink(config.warehouse(), feed.mode(), context);
  }

  @Override
  public Optional<Object> place(Config config, Mode mode) {
    return Optional.of(config.warehouse());
  }
}
