package dev.tailrace.pipeline.runtime.copy;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.runtime.delivery.SinkCalls;
import dev.tailrace.pipeline.transform.Transform;
import dev.tailrace.pipeline.verify.Rows;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Writes the batches of one range to each sink that wants the copy. */
public final class RangeWriters implements Rows.Pass {
  private final List<CopyTarget> targets;
  private final BiConsumer<CopyTarget, RuntimeException> failures;
  private final Consumer<Map<CopyTarget, CopyRecord.Share>> finished;
  private final Map<CopyTarget, SinkCalls.Lane> lanes = new HashMap<>();
  private final Map<CopyTarget, CopyTarget.Writer> writers = new ConcurrentHashMap<>();
  private final Map<CopyTarget, Long> rows = new ConcurrentHashMap<>();
  private BiFunction<CopyTarget, Batch, Batch> rules = (target, batch) -> batch.retain();

  RangeWriters(
      List<CopyTarget> targets,
      BiConsumer<CopyTarget, RuntimeException> failures,
      Consumer<Map<CopyTarget, CopyRecord.Share>> finished) {
    this.targets = targets;
    this.failures = failures;
    this.finished = finished;
  }

  /**
   * For rows that were read in this version. If it {@link Shape#varies varies}, each sink's rules
   * are applied here.
   */
  RangeWriters of(Shape shape, Reads reads) {
    if (shape.varies()) {
      Map<CopyTarget, Transform> transforms = new HashMap<>();
      rules =
          (target, batch) ->
              transforms
                  .computeIfAbsent(
                      target,
                      first -> reads.planner.transform(requireNonNull(target.taken()).shape()))
                  .apply(batch, reads.allocator());
    }
    return this;
  }

  /** For rows that no record has. */
  public static Supplier<Rows.Pass> into(
      List<CopyTarget> targets, BiConsumer<CopyTarget, RuntimeException> failures) {
    return () ->
        new RangeWriters(
            targets,
            failures,
            shares -> shares.forEach((target, share) -> target.add(share.fragments(), false)));
  }

  @Override
  public void take(Batch batch) {
    for (CopyTarget target : targets) {
      if (!target.cancelled()) {
        // The call may outlast this one.
        Batch held;
        try {
          held = rules.apply(target, batch);
        } catch (Fault.Unfit e) {
          failures.accept(target, e);
          continue;
        }
        rows.merge(target, (long) held.rows(), Long::sum);
        call(
            target,
            () -> {
              try (held) {
                CopyTarget.Writer writer = writer(target);
                if (held.rows() > 0 && target.getsRows()) {
                  writer.write(held);
                }
              }
            });
      }
    }
    if (targets.stream().allMatch(CopyTarget::cancelled)) {
      throw new CancellationException();
    }
  }

  @Override
  public void end() {
    Map<CopyTarget, CopyRecord.Share> shares = new LinkedHashMap<>();
    for (CopyTarget target : targets) {
      AtomicReference<@Nullable List<Fragment>> written = new AtomicReference<>();
      if (!target.cancelled()) {
        call(
            target,
            () -> {
              written.set(writer(target).finish());
              writers.remove(target);
            });
      }
      Optional.ofNullable(written.get())
          .ifPresent(
              fragments ->
                  shares.put(
                      target, new CopyRecord.Share(fragments, rows.getOrDefault(target, 0L))));
    }
    finished.accept(shares);
  }

  private CopyTarget.Writer writer(CopyTarget target) {
    CopyTarget.Writer open = writers.get(target);
    open = open != null ? open : target.new Writer();
    writers.put(target, open);
    return open;
  }

  private void call(CopyTarget target, Runnable work) {
    try {
      lanes
          .computeIfAbsent(target, first -> first.destination().calls().new Lane())
          .run(SinkCalls.WRITE_A_COPY, target::cancelled, work);
      target.stepped();
    } catch (RuntimeException e) {
      failures.accept(target, e);
    }
  }

  @Override
  public void close() {
    lanes.forEach(
        (target, lane) -> {
          try (lane) {
            lane.run(
                SinkCalls.WRITE_A_COPY,
                target::cancelled,
                () -> {
                  CopyTarget.Writer writer = writers.remove(target);
                  if (writer != null) {
                    writer.abort();
                    target.count(target.getsRows() ? -rows.getOrDefault(target, 0L) : 0);
                  }
                });
          }
        });
  }
}
