package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.verify.Rows;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Writes the batches of one range to each sink that wants the copy. */
final class RangeWriters implements Rows.Pass {
  private final List<CopyTarget> targets;
  private final BiConsumer<CopyTarget, RuntimeException> failures;
  private final Consumer<Map<CopyTarget, CopyRecord.Share>> finished;
  private final Map<CopyTarget, TableWriter> writers = new HashMap<>();
  private long rows;

  RangeWriters(
      List<CopyTarget> targets,
      BiConsumer<CopyTarget, RuntimeException> failures,
      Consumer<Map<CopyTarget, CopyRecord.Share>> finished) {
    this.targets = targets;
    this.failures = failures;
    this.finished = finished;
  }

  /** For rows that no record has. */
  static Supplier<Rows.Pass> into(
      List<CopyTarget> targets, BiConsumer<CopyTarget, RuntimeException> failures) {
    return () ->
        new RangeWriters(
            targets,
            failures,
            shares -> shares.forEach((target, share) -> target.add(share.fragments(), false)));
  }

  @Override
  public void take(Batch batch) {
    rows += batch.rows();
    each(
        (target, writer) -> {
          if (batch.rows() > 0 && target.getsRows()) {
            target.write(batch, writer);
          }
        });
    if (targets.stream().allMatch(CopyTarget::cancelled)) {
      throw new CancellationException();
    }
  }

  @Override
  public void end() {
    Map<CopyTarget, CopyRecord.Share> shares = new LinkedHashMap<>();
    each(
        (target, writer) -> {
          shares.put(target, new CopyRecord.Share(List.copyOf(writer.finish()), rows));
          writers.remove(target);
        });
    finished.accept(shares);
  }

  private void each(BiConsumer<CopyTarget, TableWriter> work) {
    for (CopyTarget target : targets) {
      try {
        if (!target.cancelled()) {
          target
              .destination()
              .calls()
              .run(
                  "write a copy",
                  () -> work.accept(target, writers.computeIfAbsent(target, CopyTarget::writer)));
          target.stepped();
        }
      } catch (RuntimeException e) {
        failures.accept(target, e);
      }
    }
  }

  @Override
  public void close() {
    writers.forEach(
        (target, writer) -> {
          writer.abort();
          target.count(target.getsRows() ? -rows : 0);
        });
  }
}
