package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Commit;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.state.Mirror;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * One mirror's share of a copy. The copy's threads fill it, and the pipeline may cancel it at any
 * time.
 */
final class CopyTarget {
  /** The state of the table that is copied, and a changelog's {@link Stamp#era} from then on. */
  record Taken(Shape shape, Commit commit, int era) {}

  private final Mirror mirror;
  private final Destination destination;
  private final @Nullable Stamp previous;
  private final String name = UUID.randomUUID().toString().replace("-", "");
  private final List<Fragment> fragments = new ArrayList<>();
  private final AtomicLong rows = new AtomicLong();
  private volatile @Nullable Taken taken;
  private volatile @Nullable ChangeRows changelog;
  private volatile long estimatedRows;
  private volatile boolean cancelled;

  CopyTarget(Mirror mirror, Destination destination, @Nullable Stamp previous) {
    this.mirror = mirror;
    this.destination = destination;
    this.previous = previous;
  }

  Mirror mirror() {
    return mirror;
  }

  /** Comes before any writer. */
  void begin(Snapshot.Plan plan, Commit snapshot, Source source, BufferAllocator allocator) {
    int era = 0;
    if (previous != null && previous.era() != null) {
      boolean later =
          snapshot
                  .position()
                  .label()
                  .compareTo(source.position(HexFormat.of().parseHex(previous.position())).label())
              > 0;
      era = previous.era() + (later ? 0 : 1);
    }
    changelog =
        destination.mode() == Mode.CHANGELOG ? new ChangeRows(plan.shape(), era, allocator) : null;
    taken = new Taken(plan.shape(), snapshot, era);
    estimatedRows = plan.estimatedRows();
  }

  /**
   * Null before the copy begins, and for a changelog that only gets the last changes of a dropped
   * table.
   */
  @Nullable Taken taken() {
    return taken;
  }

  TableWriter writer() {
    ChangeRows layout = changelog;
    return destination
        .sink()
        .copyWriter(
            mirror.table(),
            layout == null ? requireNonNull(taken).shape().schema() : layout.schema(),
            name);
  }

  /** The caller keeps the batch. */
  void write(Batch batch, TableWriter writer) {
    ChangeRows layout = changelog;
    long before = rows.getAndAdd(batch.rows());
    try (Batch written =
        layout == null
            ? batch.retain()
            : layout.reads(batch, requireNonNull(taken).commit(), before + 1)) {
      writer.apply(written).check(written);
    }
  }

  long rows() {
    return rows.get();
  }

  long estimatedRows() {
    return estimatedRows;
  }

  boolean cancelled() {
    return cancelled;
  }

  void cancel() {
    cancelled = true;
  }

  synchronized void add(List<Fragment> more) {
    fragments.addAll(more);
  }

  /** Once all ranges are written. */
  void prepare() {
    destination.sink().prepare(step().fragments());
  }

  synchronized TableCommit.Step step() {
    ChangeRows layout = changelog;
    return layout == null
        ? new TableCommit.Replace(List.copyOf(fragments))
        : new TableCommit.Append(layout.schema(), List.copyOf(fragments));
  }

  /** Only for a copy that was never sent to a commit. */
  synchronized void discard() {
    destination.sink().discard(List.copyOf(fragments));
    fragments.clear();
  }
}
