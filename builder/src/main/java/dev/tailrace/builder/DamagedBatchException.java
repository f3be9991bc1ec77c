package dev.tailrace.builder;

/** A batch no longer matches its checksum, or where it was stored cannot be read. */
public final class DamagedBatchException extends RuntimeException {
  public DamagedBatchException(Origin origin) {
    super(
        "batch %d of %s (%s) changed in memory after it was sealed"
            .formatted(origin.sequence(), origin.table(), origin.part()));
  }

  public DamagedBatchException(String message) {
    super(message);
  }
}
