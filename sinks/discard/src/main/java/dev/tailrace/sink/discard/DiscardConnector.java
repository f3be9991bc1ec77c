package dev.tailrace.sink.discard;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import java.util.Optional;

/** {@code type: discard}. */
public final class DiscardConnector implements Connector.OfSink<DiscardConnector.Config> {
  /** It has no settings. */
  public record Config() {}

  @Override
  public String type() {
    return "discard";
  }

  @Override
  public Class<Config> configType() {
    return Config.class;
  }

  @Override
  public Sink create(Config config, Feed feed, Context context) {
    return new DiscardSink(context);
  }

  @Override
  public Optional<Object> place(Config config, Mode mode) {
    return Optional.empty();
  }
}
