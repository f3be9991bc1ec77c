package dev.tailrace.builder;

/** A batch's memory no longer matches its checksum. */
public final class DamagedBatchException extends RuntimeException {
  public DamagedBatchException(Origin origin) {
    super(
        "batch %d of %s (%s) changed in memory after it was sealed"
            .formatted(origin.sequence(), origin.table(), origin.part()));
  }

  DamagedBatchException(String message) {
    super(message);
  }
}
