package dev.tailrace.pipeline.runtime.delivery;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.Reconciler;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What the deciding thread tells a {@link SinkWorker}, by way of its {@link Windows}. It obeys in
 * order.
 */
public sealed interface SinkOrder {
  /** Starts afresh, and reports on these tables and on those in the progress record. */
  record Open(Set<TableId> tables) implements SinkOrder {}

  /** Reports on tables that are new to the pipeline. */
  record Load(Set<TableId> tables) implements SinkOrder {}

  /**
   * A stream begins, with changes for these tables. All uncommitted changes are thrown away, but
   * for those of the tables that are kept.
   */
  record Attach(Set<TableId> tables, Set<TableId> kept) implements SinkOrder {}

  /** A table's changes follow, which only its catch-up commits, after this step. */
  record Replay(TableId table, TableCommit.@Nullable Evolve first) implements SinkOrder {}

  /** Throws away one table's uncommitted changes, and ignores more. */
  record Detach(TableId table) implements SinkOrder {}

  /**
   * Throws away all uncommitted changes, and the batches that wait. It goes ahead of all other
   * orders.
   */
  record Shed() implements SinkOrder {}

  /** Something is wrong with a table's changes. */
  record Fail(TableId table, RuntimeException error) implements SinkOrder {}

  /** Another program has changed one of the sink's own tables. */
  record Altered(TableId table, String how) implements SinkOrder {}

  /** Changes that replace rows of a merged table are being gathered. */
  record Expect(TableId member) implements SinkOrder {}

  /** Changes, or a truncate. The order owns one reference. */
  record Write(Batch batch, Shape shape) implements SinkOrder {}

  /** One commit: of the attached tables if there is a barrier, and of some catch-ups. */
  record Commit(@Nullable Barrier barrier, List<CatchUpCommit> catchUps) implements SinkOrder {}

  /** The {@code renewed} tables take those shapes, be there changes or not. */
  record Barrier(Position position, boolean caughtUp, Map<TableId, Reconciler.Renewal> renewed) {}

  /** Deletes fragments that will not be committed, and gives up the copy of this name. */
  record Discard(List<Fragment> fragments, @Nullable String copy) implements SinkOrder {}

  /** Stores the progress record; with {@code apart}, in a lake that is at one moment. */
  record Save(Progress progress, @Nullable Map<TableId, String> apart) implements SinkOrder {}

  /** See {@link LakeSink#tag}. */
  record Tag(Set<TableId> tables, String name, Duration keep, boolean replace)
      implements SinkOrder {}
}
