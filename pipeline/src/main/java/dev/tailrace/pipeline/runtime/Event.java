package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Progress;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What workers and the copier tell the pipeline. Each sender's events arrive in order. */
sealed interface Event {
  record Loaded(
      String sink, @Nullable Progress progress, Map<TableId, Optional<Sink.Stored>> tables)
      implements Event {}

  /**
   * The {@code complete} tables have everything up to the barrier; the {@code written} ones had
   * changes.
   */
  record Committed(
      String sink, Order.CommitAt order, Set<TableId> complete, Map<TableId, Stamp> written)
      implements Event {}

  /** Answers a publish, which {@code error} may have prevented. */
  record Published(Order.Publish order, @Nullable Stamp stamp, @Nullable RuntimeException error)
      implements Event {}

  /** Answers a landing. The stamp is null if it needed no commit, or the error prevented it. */
  record Landed(Order.Land order, @Nullable Stamp stamp, @Nullable RuntimeException error)
      implements Event {}

  /** One of the crew has done its part, and the pipeline's step is to do the next. */
  record Handed(Runnable next) implements Event {}

  record Saved(String sink, Progress progress) implements Event {}

  /** See {@link Sink#olderRows}. */
  record OlderRows(Mirror mirror, @Nullable String where) implements Event {}

  record TableFailed(Mirror mirror, RuntimeException error) implements Event {}

  /** The worker answers nothing more until it is opened again. */
  record SinkFailed(String sink, RuntimeException error) implements Event {}

  /** A copy was read whole, and is ready to be published. */
  record Copied(CopyTarget copy) implements Event {}

  record CopyFailed(CopyTarget copy, RuntimeException error) implements Event {}

  /** A copy has stopped, to go on under a new snapshot. */
  record CopySuspended(CopyTarget copy) implements Event {}

  /** The crew is done with its snapshot. */
  record SnapshotClosed() implements Event {}
}
