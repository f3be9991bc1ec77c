package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.Signal;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.transform.Transform;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.BiConsumer;
import org.apache.arrow.memory.BufferAllocator;

/** Transforms the batches of one range, and writes them to each sink that wants the copy. */
final class RangeWriters implements Receiver, AutoCloseable {
  private final Transform transform;
  private final BufferAllocator allocator;
  private final List<CopyTarget> targets;
  private final BiConsumer<CopyTarget, RuntimeException> failures;
  private final Map<CopyTarget, TableWriter> writers = new HashMap<>();
  private long rows;

  RangeWriters(
      Transform transform,
      BufferAllocator allocator,
      List<CopyTarget> targets,
      BiConsumer<CopyTarget, RuntimeException> failures) {
    this.transform = transform;
    this.allocator = allocator;
    this.targets = targets;
    this.failures = failures;
  }

  @Override
  public void accept(Batch batch) {
    if (batch.signal() instanceof Signal.Drained drained && drained.rows() != rows) {
      throw new Fault.Transient(
          "%s, %s: %d rows were read, but %d were receipted"
              .formatted(batch.table(), batch.origin().part(), drained.rows(), rows));
    }
    try (Batch transformed = transform.apply(batch, allocator)) {
      for (CopyTarget target : targets) {
        try {
          if (!target.cancelled()) {
            write(target, transformed);
          }
        } catch (RuntimeException e) {
          failures.accept(target, e);
        }
      }
    }
    if (targets.stream().allMatch(CopyTarget::cancelled)) {
      throw new CancellationException();
    }
    rows += batch.rows();
    batch.close();
  }

  private void write(CopyTarget target, Batch batch) {
    TableWriter writer = writers.computeIfAbsent(target, CopyTarget::writer);
    if (batch.signal() != null) {
      target.add(writer.finish());
      writers.remove(target);
    } else if (batch.rows() > 0 && target.getsRows()) {
      target.write(batch, writer);
    }
  }

  @Override
  public void close() {
    writers.values().forEach(TableWriter::abort);
  }
}
