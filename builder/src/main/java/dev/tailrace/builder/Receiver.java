package dev.tailrace.builder;

/** Takes batches on the producer's thread, and holds the producer back by blocking. */
@FunctionalInterface
public interface Receiver {
  /** On return the receiver owns the batch and must release it. If this throws, the sender must. */
  void accept(Batch batch);

  /** Hands over a batch that the caller owns, and releases it if the receiver throws. */
  default void send(Batch batch) {
    try {
      accept(batch);
    } catch (RuntimeException | Error e) {
      batch.close();
      throw e;
    }
  }
}
