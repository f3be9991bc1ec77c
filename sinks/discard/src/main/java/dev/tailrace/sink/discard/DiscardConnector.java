package dev.tailrace.sink.discard;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Sink;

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
  public Sink create(Config config, Context context) {
    return new DiscardSink(context.stateDir().resolve("discard.json"));
  }
}
