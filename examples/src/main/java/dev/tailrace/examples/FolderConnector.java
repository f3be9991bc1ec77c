package dev.tailrace.examples;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** {@code type: folder}. */
public final class FolderConnector implements Connector.OfSink<FolderConnector.Keys> {
  public record Keys(Path path) {}

  @Override
  public String type() {
    return "folder";
  }

  @Override
  public Class<Keys> configType() {
    return Keys.class;
  }

  @Override
  public Sink create(Keys keys, Feed feed, Context context) {
    return new FolderSink(keys.path(), feed, context);
  }

  @Override
  public List<Mode> modes() {
    return List.of(Mode.CHANGELOG);
  }

  @Override
  public Optional<Object> place(Keys keys, Mode mode) {
    return Optional.of(keys.path());
  }
}
