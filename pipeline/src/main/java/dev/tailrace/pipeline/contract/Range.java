package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Part;
import java.io.Serializable;

/** A share of a table under a snapshot, which any thread or process can read. */
public interface Range extends Serializable {
  Part part();

  /**
   * How many bytes each range of a table should have. A range becomes a file, so it should not be
   * small; and it is what one thread reads and what a crash loses, so there should be several.
   */
  static long bytesEach(long tableBytes) {
    long least = Math.max(8 << 20, Math.min(64 << 20, tableBytes / 8 + 1));
    return tableBytes <= 16 << 20
        ? 16 << 20
        : Math.max(least, Math.min(512 << 20, tableBytes / 32 + 1));
  }
}
