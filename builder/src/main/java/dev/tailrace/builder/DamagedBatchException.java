package dev.tailrace.builder;

/** A batch no longer matches its checksum, or where it was stored cannot be read. */
public final class DamagedBatchException extends RuntimeException {
  public DamagedBatchException(Origin origin) {
    super(
        "batch %d of %s (%s) changed in memory after it was sealed"
            .formatted(origin.sequence(), origin.table(), origin.part()));
  }

  static DamagedBatchException unreadable() {
    return new DamagedBatchException(
        "the bytes match their CRC, but are not a batch as Tailrace writes one");
  }

  public DamagedBatchException(String message) {
    super(message);
  }
}
