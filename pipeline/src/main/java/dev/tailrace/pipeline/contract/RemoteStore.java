package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import java.io.Serializable;

/**
 * A sink for which other processes can write ranges of a copy, each with a sink of the same config.
 */
public interface RemoteStore extends TableStore {
  /** What those processes need to write where this one would. */
  Serializable site(TableId table, TableSchema schema);

  /** In such a process, before {@link #copyWriter}. */
  void settle(TableId table, Serializable site);
}
