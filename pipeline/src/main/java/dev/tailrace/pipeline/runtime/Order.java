package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.Reconciler;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What the pipeline tells a {@link SinkWorker}, by way of its {@link Windows}. It obeys in order.
 */
sealed interface Order {
  /** Starts afresh, and reports on these tables and on those in the progress record. */
  record Open(Set<TableId> tables) implements Order {}

  /** Reports on tables that are new to the pipeline. */
  record Load(Set<TableId> tables) implements Order {}

  /**
   * Throws away the uncommitted changes of all but the tables that are kept. Changes follow for
   * these tables, and for those with a bridge.
   */
  record Attach(
      Set<TableId> tables,
      Set<TableId> bridged,
      Map<TableId, TableCommit.Evolve> evolving,
      Predicate<TableId> kept)
      implements Order {
    static Attach of(Set<TableId> tables, List<Bridge> bridges, Predicate<TableId> kept) {
      Map<TableId, TableCommit.Evolve> evolving = new HashMap<>();
      bridges.forEach(
          bridge -> evolving.compute(bridge.mirror.table(), (table, none) -> bridge.opening()));
      return new Attach(
          tables,
          bridges.stream().map(bridge -> bridge.mirror.table()).collect(toSet()),
          evolving,
          kept);
    }
  }

  /** Throws away one table's uncommitted changes, and ignores more. */
  record Detach(TableId table) implements Order {}

  /**
   * Throws away all uncommitted changes, and the batches that wait. It goes ahead of all other
   * orders.
   */
  record Shed() implements Order {}

  /** Some of a table's changes could not be made into a window. */
  record Fail(TableId table, RuntimeException error) implements Order {}

  /** Changes, or a truncate. The order owns one reference. */
  record Write(Batch batch, Shape shape) implements Order {}

  /** The {@code renewed} tables take those shapes, be there changes or not. */
  record CommitAt(Position barrier, boolean caughtUp, Map<TableId, Reconciler.Renewal> renewed)
      implements Order {}

  /** Commits some tables together, apart from the stream's. */
  record Landings(List<Land> tables) implements Order {}

  /**
   * One table of those, if there is anything to commit: the changes that it has taken over a
   * bridge, and then any patch.
   *
   * @param omits whether a changelog goes without values that only a copy would give it
   * @param then what the pipeline does once this is done
   */
  record Land(
      Mirror mirror,
      Position position,
      Shape shape,
      boolean bridged,
      Stamp.@Nullable Change change,
      @Nullable Patch patch,
      boolean omits,
      Runnable then) {}

  /** The sink failed on one of the crew's threads. The worker treats that as its own error. */
  record Raise(TableId table, RuntimeException error) implements Order {}

  /** Deletes fragments that an earlier order may still have been reading. */
  record Discard(List<Fragment> fragments) implements Order {}

  /** Commits a copy; if it is {@code bridged}, after the changes that the table has taken. */
  record Publish(CopyTarget copy, Position position, boolean bridged) implements Order {}

  record Save(Progress progress) implements Order {}
}
