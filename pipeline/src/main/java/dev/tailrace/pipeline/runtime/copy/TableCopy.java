package dev.tailrace.pipeline.runtime.copy;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.ColumnMapping;
import dev.tailrace.pipeline.contract.ExactSnapshot;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Partitioning;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.WholeTable;
import dev.tailrace.pipeline.state.Mirror;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One table's copy into its sinks. Once the snapshot is old, it is not begun, or stops if it can be
 * resumed. So it does when a partition goes before it was read.
 */
public final class TableCopy {
  private static final Logger LOG = LoggerFactory.getLogger(TableCopy.class);

  public final List<CopyTarget> targets;
  private final Copier copier;
  private final Reads reads;
  private final Snapshot snapshot;
  private final Snapshot.Plan plan;
  private final Shape shape;
  private final AtomicInteger rangesLeft = new AtomicInteger();
  private @Nullable CopyRecord record;
  private @Nullable TouchedKeys touchedKeys;

  private boolean resumed;
  private boolean begun;
  private volatile boolean suspended;
  private volatile boolean lacksRows;

  TableCopy(Copier copier, Snapshot snapshot, Snapshot.Plan plan, List<CopyTarget> targets) {
    this.copier = copier;
    this.reads = copier.reads;
    this.snapshot = snapshot;
    this.plan = plan;
    this.shape = plan.shape();
    this.targets = targets;
  }

  void start() {
    each(target -> target.begin(plan, snapshot.commit(), reads));
    List<CopyTarget> resumable =
        targets.stream().filter(target -> target.store().isPresent()).toList();
    Map<Integer, Range> ranges = new TreeMap<>();
    record = copier.records.of(shape.table());
    resumed = record != null;
    reads.prepare(snapshot, shape.table(), !resumed);
    if (record != null) {
      ranges.putAll(resume(record));
    } else if (shape.refreshed()) {
      // Also where no sink gets its rows, since the first refresh starts from them.
      ranges.put(0, new WholeTable(shape));
    } else {
      plan.ranges().forEach(range -> ranges.put(ranges.size(), range));
      if (snapshot instanceof ExactSnapshot
          && ranges.size() > 1
          && !shape.schema().key().isEmpty()
          && !resumable.isEmpty()
          && copier.records.keeps(shape.table())) {
        record = copier.records.start(plan, snapshot.commit().position(), resumable);
      }
    }
    RemoteCopy.Executors executors = copier.executors;
    if (executors != null && RemoteCopy.suits(ranges.size(), targets)) {
      // The snapshot is not renewed, since all that changed meanwhile would be read again here.
      reads.pool.add(
          () -> {
            guard(
                () ->
                    RemoteCopy.run(
                        executors, shape, ranges, snapshot.commit(), targets, this::finish));
            rangesRead();
          });
      return;
    }
    rangesLeft.set(ranges.size());
    ranges.forEach((number, range) -> reads.pool.add(() -> read(number, range)));
    if (ranges.isEmpty()) {
      reads.pool.add(this::rangesRead);
    }
  }

  /** Of a table that has other partitions now, only those that changed are read anew. */
  private Map<Integer, Range> resume(CopyRecord earlier) {
    if (!reads.schemas.copiesAlike(earlier.shape(), shape)) {
      Set<Long> changed = requireNonNull(reads.changedPartitions(earlier.shape(), shape).parts());
      Partitioning partitions = reads.source.partitioning().orElseThrow();
      Predicate<Range> kept =
          range -> partitions.has(shape, range) && !changed.contains(partitions.of(range));
      earlier.replan(shape, kept, plan.ranges().stream().filter(kept.negate()).toList());
    }
    each(
        target -> {
          CopyRecord.Share share = earlier.of(target.mirror().sink());
          target.resume(share);
          LOG.info("{}: the copy goes on after {} rows", target.mirror(), share.rows());
        });
    Map<Integer, Range> left = earlier.unfinished();
    left.replaceAll((number, range) -> ((ExactSnapshot) snapshot).adopt(range, shape));
    return left;
  }

  private boolean wanted() {
    return targets.stream().anyMatch(target -> !target.cancelled());
  }

  private boolean canResume(CopyTarget target) {
    return record != null && !record.condemned() && target.store().isPresent();
  }

  private synchronized boolean mayRead() {
    suspended |=
        copier.isSnapshotOld()
            && snapshot instanceof ExactSnapshot
            && (!begun || targets.stream().allMatch(this::canResume));
    begun = true;
    return !suspended && wanted();
  }

  private void read(int number, Range range) {
    guard(
        () -> {
          try {
            if (!mayRead()) {
              return;
            }
            if (range instanceof WholeTable) {
              CopyTarget.byShape(targets).forEach((own, alike) -> copyReading(number, own, alike));
            } else {
              reads.copy(
                  shape,
                  range.part(),
                  inlet -> {
                    if (targets.stream().anyMatch(CopyTarget::getsRows)) {
                      reads.source.read(range, inlet);
                    }
                  },
                  () ->
                      new RangeWriters(targets, copier::fail, shares -> finish(number, shares))
                          .of(shape, reads));
            }
          } catch (Fault.Stale e) {
            if (!reads.isPartitionReplaced(shape, range)) {
              throw e;
            }
            lacksRows = true;
          }
        });
    if (rangesLeft.decrementAndGet() == 0) {
      rangesRead();
    }
  }

  /** The next refresh starts from this reading. */
  private void copyReading(int number, Shape own, List<CopyTarget> alike) {
    Map<Mirror, Optional<String>> mirrors =
        alike.stream()
            .collect(
                toMap(
                    CopyTarget::mirror,
                    target -> Optional.ofNullable(target.previous()).map(Stamp::contents)));
    Readings.Reading reading;
    try {
      reading = Reads.givingWay(own.table().toString(), () -> reads.readings.read(own, mirrors));
    } catch (Fault.Unfit e) {
      alike.forEach(target -> copier.fail(target, e));
      return;
    }
    if (alike.stream().anyMatch(target -> target.store().isEmpty())) {
      reads.readings.keep(reading);
    }
    alike.forEach(target -> target.contents(reading.contents()));
    reading.read(0, () -> new RangeWriters(alike, copier::fail, shares -> finish(number, shares)));
  }

  private void finish(int number, Map<CopyTarget, CopyRecord.Share> shares) {
    CopyRecord kept = record;
    Map<String, CopyRecord.Share> recorded = new HashMap<>();
    shares.forEach(
        (target, share) -> {
          boolean inRecord = kept != null && target.store().isPresent();
          target.add(share.fragments(), inRecord);
          target.stepped();
          if (inRecord) {
            recorded.put(target.mirror().sink(), share);
          }
        });
    if (kept != null && !recorded.isEmpty()) {
      kept.finish(number, snapshot.commit().position(), recorded);
    }
  }

  private void rangesRead() {
    targets.forEach(CopyTarget::readWhole);
    try {
      if (resumed && requireNonNull(record).condemned()) {
        throw new Fault.Stale("a sink has lost a part of its last copy");
      }
      if (resumed && !suspended && !lacksRows && wanted()) {
        copier.events.add(askForKeys(requireNonNull(record)));
        return;
      }
    } catch (RuntimeException e) {
      fail(e);
    }
    complete();
  }

  private CopyEvent askForKeys(CopyRecord earlier) {
    Shape first = earlier.firstShape();
    Position from = copier.records.start(earlier);
    Position until = snapshot.commit().position();
    ColumnMapping mapping =
        reads.schemas.copiesAlike(first, shape)
            ? null
            : reads
                .schemas
                .columnMapping(first, from, shape, until)
                .filter(ColumnMapping::isInCatalog)
                .orElseThrow(Snapshot::gone);
    touchedKeys = new TouchedKeys((ExactSnapshot) snapshot, reads);
    return new CopyEvent.KeysWanted(this, from, until, shape.keysOnly(), first, mapping);
  }

  /** After {@link CopyEvent.KeysWanted}. The caller keeps the batch. */
  public void take(Batch changes) {
    if (changes.signal() != null) {
      throw new Fault.Stale("it was truncated during its last copy");
    }
    requireNonNull(touchedKeys).take(changes);
  }

  /** It has had all those changes, or cannot have them. Just one call must follow the event. */
  public void goOn(@Nullable Fault failure) {
    reads.pool.add(
        () -> {
          try (TouchedKeys keys = requireNonNull(touchedKeys)) {
            if (failure != null) {
              throw failure;
            }
            // They are read through the table's name, with the partitions that it has now.
            lacksRows = keys.readAgain(targets, copier::fail) && reads.partitionsChanged(shape);
          } catch (RuntimeException e) {
            fail(e);
          }
          complete();
        });
  }

  private void complete() {
    if (wanted() && !suspended) {
      guard(() -> reads.requireSameColumns(shape));
    }
    each(
        target -> {
          if (suspended || (lacksRows && canResume(target))) {
            copier.events.add(new CopyEvent.Suspended(target));
            target.cancel();
          } else if (lacksRows && !target.isChangelogOfRows()) {
            // A changelog can go without rows that are gone. A mirror would be no state of its
            // table.
            throw new Fault.Stale("a partition was dropped or truncated before it was read");
          }
        });
    if (record != null
        && targets.stream().anyMatch(target -> !target.cancelled() && target.store().isPresent())) {
      guard(() -> copier.records.end(requireNonNull(record), targets));
    }
    targets.forEach(this::prepare);
    copier.tableEnded();
  }

  private void prepare(CopyTarget target) {
    if (target.cancelled()) {
      copier.events.add(new CopyEvent.Ended(target));
      return;
    }
    target
        .destination()
        .calls()
        .start(
            "finish a copy",
            () -> {
              target.prepare();
              copier.events.add(new CopyEvent.Ended(target));
            },
            error -> {
              copier.fail(target, error);
              copier.events.add(new CopyEvent.Ended(target));
            });
  }

  private void each(Consumer<CopyTarget> work) {
    for (CopyTarget target : targets) {
      try {
        if (!target.cancelled()) {
          work.accept(target);
        }
      } catch (RuntimeException e) {
        copier.fail(target, e);
      }
    }
  }

  private void guard(Runnable work) {
    try {
      work.run();
    } catch (RuntimeException e) {
      fail(e);
    }
  }

  private void fail(RuntimeException error) {
    targets.forEach(target -> copier.fail(target, error));
  }
}
