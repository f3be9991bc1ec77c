package dev.tailrace.pipeline.runtime.delivery;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.History;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.fold.Fold;
import dev.tailrace.pipeline.state.Reconciler;
import dev.tailrace.pipeline.transform.Exposures;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/** Knows one sink's checkpoints, and makes each table's open changes into its next commit. */
final class TableCommits {
  private final Destination destination;
  private final OpenTables tables;
  private final Function<byte[], Position> positions;
  private final Map<TableId, Stamp.Exposure> exposures = new HashMap<>();

  TableCommits(Destination destination, OpenTables tables, Function<byte[], Position> positions) {
    this.destination = destination;
    this.tables = tables;
    this.positions = positions;
  }

  /**
   * See {@link Sink#olderRows}. Once they are gone, the table's next checkpoint is silent on them.
   */
  @Nullable String olderRows(TableId table) {
    Stamp.Exposure exposure =
        Optional.ofNullable(tables.stamps.get(table)).map(Stamp::exposure).orElse(null);
    String where =
        exposure == null
            ? null
            : destination.perTable().olderRows(table, exposure.until()).orElse(null);
    exposures.compute(table, (key, earlier) -> where == null ? null : exposure);
    return where;
  }

  /** For a table on the stream. None if nothing but the position would change. */
  Optional<TableCommit> of(TableId table, SinkOrder.Barrier barrier) {
    Reconciler.Renewal renewal = barrier.renewed().get(table);
    return of(
        renewal == null
            ? new CatchUpCommit(
                barrier.position(), requireNonNull(tables.stamps.get(table)).shape(), null, null)
            : new CatchUpCommit(barrier.position(), renewal.shape(), renewal.change(), null));
  }

  Optional<TableCommit> of(CatchUpCommit order) {
    TableId table = order.table();
    if (order.prepared() != null) {
      return Optional.of(order.prepared());
    }
    if (order.replayed() && !tables.isReplaying(table)) {
      throw new Fault.Conflict("its changes were not all written");
    }
    if (order.content() instanceof CatchUpCommit.Copy copy) {
      return Optional.of(withCopy(order, copy));
    }
    if (order.content() instanceof CatchUpCommit.Omission) {
      tables.of(table).omitCopy(order.position(), order.change());
    }
    if (order.content() instanceof CatchUpCommit.Partitions reload) {
      ((OpenChangelog) tables.of(table)).reload(order.shape(), reload);
    }
    Stamp stamp = requireNonNull(tables.stamps.get(table));
    String contents = stamp.contents();
    if (order.content() instanceof CatchUpCommit.Differences found) {
      write(found.changes(), order.shape());
      contents = found.contents();
    }
    OpenTables.Finished finished =
        order.content() instanceof CatchUpCommit.Patch patch
            ? withPatch(order, patch)
            : tables.finish(table);
    if (finished.steps().isEmpty()
        && order.content() == null
        && order.shape().equals(stamp.shape())) {
      return Optional.empty();
    }
    // A stream may be behind the table in one part of a log, and ahead of it in another.
    Position at = order.position().forTable(table).join(stamp.position(positions));
    return Optional.of(
        new TableCommit(
            stamp,
            stamp
                .at(at, finished.rows(), exposures.get(table))
                .with(finished.omissions())
                .withContents(contents)
                .as(order.shape(), order.change()),
            finished.steps()));
  }

  private void write(BufferedRows changes, Shape shape) {
    BufferAllocator allocator = changes.buffer().allocator();
    Fold fold = new Fold(allocator);
    changes.forEach(
        batch -> {
          try (Batch window = destination.window(List.of(batch), shape, fold, allocator)) {
            tables.of(shape.table()).add(window, shape);
          }
        });
  }

  private OpenTables.Finished withPatch(CatchUpCommit order, CatchUpCommit.Patch patch) {
    TableId table = order.table();
    if (destination.history(table) != null) {
      return reconcile(
          tables.finish(table),
          table,
          patch.staged(),
          patch.region() == null
              ? new LakeSink.Keys(patch.removals()::forEach)
              : new LakeSink.Within(patch.region()),
          patch.cause());
    }
    OpenMirror changes = (OpenMirror) tables.of(table);
    long before = changes.rows;
    long removed = changes.truncated ? 0 : patch.removals().rows();
    if (removed > 0) {
      patch
          .removals()
          .forEach(
              window -> {
                try (Batch marked =
                    destination.metadata().add(window, patch.removals().buffer().allocator())) {
                  changes.add(marked, order.shape());
                }
              });
    }
    // A repair takes out and puts back rows that were never counted as changed.
    long gain = order.replayed() ? patch.staged().rows() - removed : 0;
    return tables
        .finish(table)
        .then(new TableCommit.Add(patch.staged().fragments()), before + gain);
  }

  /**
   * A changelog gets the changes up to the copy, a truncate and the copy's rows, all in one commit.
   * A mirror with history gets those changes too.
   */
  private TableCommit withCopy(CatchUpCommit order, CatchUpCommit.Copy copy) {
    TableId table = order.table();
    CatchUpCommit.Staged staged = copy.staged();
    Stamp old = tables.stamps.get(table);
    boolean isMirror = destination.mode() == Mode.MIRROR;
    if (old != null && !isMirror) {
      ((OpenChangelog) tables.of(table)).startOver(order.shape(), copy);
    }
    OpenTables.Finished changes =
        (old != null && (!isMirror || order.replayed()))
            ? tables.finish(table)
            : new OpenTables.Finished(
                List.of(),
                0,
                // The user may not expect a table that comes later to go without its rows.
                (copy.late() && !copy.sent())
                    ? new Stamp.Omissions(staged.snapshot().position().toString(), null)
                    : null);
    tables
        .keys(order.shape())
        .ifPresent(
            keys -> {
              if (old == null) {
                keys.begin(null);
              }
              keys.startOver(order.shape(), copy.keys() != null);
              int[] places =
                  IntStream.range(0, ChangelogKeys.columns(order.shape()).length).toArray();
              Optional.ofNullable(copy.keys())
                  .ifPresent(rows -> rows.forEach(some -> keys.addRows(some, places)));
            });
    OpenTables.Finished all =
        destination.history(table) != null
            ? reconcile(
                changes, table, staged, new LakeSink.Within(Region.all()), History.Cause.COPY)
            : changes.then(
                isMirror
                    ? new TableCommit.Replace(staged.fragments())
                    : new TableCommit.Append(staged.schema(), staged.fragments()),
                changes.rows() + staged.rows());
    return new TableCommit(
        old,
        Stamp.of(
                order.position(),
                order.shape(),
                all.rows(),
                isMirror ? null : copy.era(),
                old == null ? null : exposure(old.shape(), order.shape(), copy))
            .with(changes.omissions())
            .withContents(copy.contents())
            .as(order.shape(), order.change()),
        all.steps());
  }

  private OpenTables.Finished reconcile(
      OpenTables.Finished changes,
      TableId table,
      CatchUpCommit.Staged staged,
      LakeSink.Scope scope,
      History.Cause cause) {
    long time = staged.snapshot().timeMicros();
    List<Fragment> earlier =
        changes.steps().stream().flatMap(step -> step.fragments().stream()).toList();
    try {
      TableStore.Staged all =
          ((LakeSink) destination.sink())
              .reconcile(
                  table,
                  earlier,
                  new LakeSink.Reading(staged.schema(), staged.fragments(), scope, cause, time));
      return new OpenTables.Finished(
          List.of(new TableCommit.Reconciled(all.fragments(), cause, time)), all.rows(), null);
    } catch (RuntimeException e) {
      destination.sink().discard(earlier);
      throw e;
    }
  }

  private Stamp.@Nullable Exposure exposure(Shape earlier, Shape later, CatchUpCommit.Copy copy) {
    Stamp.Exposure standing = exposures.get(earlier.table());
    List<String> added = Exposures.between(earlier, later);
    return added.isEmpty()
        ? standing
        : new Stamp.Exposure(
            Stream.concat(
                    Stream.ofNullable(standing).flatMap(known -> known.what().stream()),
                    added.stream())
                .distinct()
                .toList(),
            ChangeRows.label(copy.staged().snapshot().position(), copy.era()));
  }
}
