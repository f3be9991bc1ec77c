package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Part;
import java.io.Serializable;

/** A share of a table under a snapshot, which any thread or process can read. */
public interface Range extends Serializable {
  Part part();

  /**
   * How many bytes each range of a table should have. A range becomes a file, so it should not be
   * tiny; and it is what a crash loses, so there should be many.
   */
  static long bytesEach(long tableBytes) {
    return tableBytes <= 16 << 20
        ? 16 << 20
        : Math.max(8 << 20, Math.min(512 << 20, tableBytes / 32 + 1));
  }
}
