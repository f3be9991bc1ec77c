package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Part;
import java.io.Serializable;

/** A share of a table under a snapshot, which any thread or process can read. */
public interface Range extends Serializable {
  Part part();
}
