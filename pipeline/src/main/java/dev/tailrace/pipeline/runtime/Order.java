package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.state.Progress;
import java.util.Set;

/** What the pipeline tells a {@link SinkWorker}, which obeys in order. */
sealed interface Order {
  /** Starts afresh, and reports on these tables and on those in the progress record. */
  record Open(Set<TableId> tables) implements Order {}

  /** Reports on tables that are new to the pipeline. */
  record Load(Set<TableId> tables) implements Order {}

  /** Throws away all uncommitted changes. A new stream follows, for these tables. */
  record Attach(Set<TableId> tables) implements Order {}

  /** Throws away one table's uncommitted changes, and ignores more. */
  record Detach(TableId table) implements Order {}

  /** Changes, or a truncate. The worker owns one reference. */
  record Write(Batch batch) implements Order {}

  record CommitAt(Position barrier, boolean caughtUp) implements Order {}

  record Publish(CopyTarget copy, Stamp stamp, Position position) implements Order {}

  record Save(Progress progress) implements Order {}
}
