package dev.tailrace.pipeline.runtime.verify;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.state.Mirror;
import java.util.Map;
import java.util.Set;

/** What the copy pool tells a {@link VerifyRound}, in order. */
sealed interface VerifyEvent {
  /** The mirrors are compared at {@code until}. */
  record SnapshotTaken(Snapshot snapshot, Map<TableId, Snapshot.Plan> plans, Position until)
      implements VerifyEvent {}

  /** Commits can no longer change what is compared of these. */
  record Pinned(Set<Mirror> mirrors) implements VerifyEvent {}

  record Compared(Map<Mirror, TableCheck.Finding> findings) implements VerifyEvent {}

  record Failed(Set<Mirror> mirrors, RuntimeException error) implements VerifyEvent {}

  /** The snapshot is closed. */
  record Finished() implements VerifyEvent {}
}
