package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.DamagedBatchException;

/** A sink's account of a batch that it wrote. */
public record Receipt(long rows, long bytes, int checksum, String destination) {
  /** Call this after writing: it computes the checksum again. */
  public static Receipt of(Batch batch, String destination) {
    return new Receipt(batch.rows(), batch.logicalBytes(), batch.computeChecksum(), destination);
  }

  /** Throws unless the sink wrote the batch as it was sealed. */
  public void check(Batch batch) {
    if (rows != batch.rows() || checksum != batch.checksum()) {
      throw new DamagedBatchException(batch.origin());
    }
  }
}
