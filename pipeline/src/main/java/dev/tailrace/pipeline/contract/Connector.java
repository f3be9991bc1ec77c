package dev.tailrace.pipeline.contract;

import dev.tailrace.pipeline.config.TableRules;
import java.nio.file.Path;
import org.apache.arrow.memory.BufferAllocator;

/**
 * A kind of source or sink, found by {@link ServiceLoader}.
 *
 * @param <C> the record that its config binds to; a component is required unless it is nullable,
 *     and a bad value is an {@link IllegalArgumentException}
 */
public sealed interface Connector<C> {
  /** What users write after {@code type:}. */
  String type();

  Class<C> configType();

  non-sealed interface OfSource<C> extends Connector<C> {
    Source create(C config, TableRules rules, Context context);
  }

  non-sealed interface OfSink<C> extends Connector<C> {
    Sink create(C config, Context context);
  }

  /**
   * What a connector gets from its pipeline.
   *
   * @param stateDir a folder of its own for caches, which may not exist yet and may be lost at any
   *     time
   * @param bufferBytes how much each writer may hold before it puts data on disk
   * @param parallelism how many ranges of a copy are read at once
   */
  record Context(
      String pipeline,
      Path stateDir,
      BufferAllocator allocator,
      long bufferBytes,
      int parallelism) {}
}
