package dev.tailrace.pipeline.verify;

import dev.tailrace.builder.Batch;
import java.util.function.Supplier;

/**
 * One side of a comparison: rows in the sink's columns, each either typed or as its text. Any
 * thread may read a part, and more than once.
 */
public interface Rows {
  int parts();

  /** A read that is broken off may start over, with a new pass. */
  void read(int part, Supplier<Pass> passes);

  /** One read of a part. */
  @FunctionalInterface
  interface Pass extends AutoCloseable {
    /** The caller keeps the batch. */
    void take(Batch batch);

    /** It has taken every row. */
    default void end() {}

    @Override
    default void close() {}
  }
}
