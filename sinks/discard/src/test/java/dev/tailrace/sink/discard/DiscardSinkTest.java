package dev.tailrace.sink.discard;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.testkit.SinkContract;
import java.util.List;
import java.util.Map;
import java.util.Optional;

class DiscardSinkTest extends SinkContract {
  @Override
  protected Mode mode() {
    return Mode.MIRROR;
  }

  @Override
  protected Sink create(Connector.Feed feed, Connector.Context context) {
    return new DiscardConnector().create(new DiscardConnector.Config(), feed, context);
  }

  @Override
  protected Optional<List<Map<String, String>>> read() {
    return Optional.empty();
  }
}
