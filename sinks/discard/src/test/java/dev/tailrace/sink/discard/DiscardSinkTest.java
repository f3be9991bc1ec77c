package dev.tailrace.sink.discard;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.testkit.SinkContract;
import java.util.List;
import java.util.Optional;

class DiscardSinkTest extends SinkContract {
  @Override
  protected Sink create(Connector.Context context) {
    return new DiscardConnector().create(new DiscardConnector.Config(), context);
  }

  @Override
  protected Optional<List<String>> read() {
    return Optional.empty();
  }
}
