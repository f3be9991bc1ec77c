package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.Signal;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.TableWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.BiConsumer;

/** Writes the batches of one range to each sink that wants the copy, and checks their receipts. */
final class RangeWriters implements Receiver, AutoCloseable {
  private final Shape shape;
  private final Part part;
  private final List<CopyTarget> targets;
  private final BiConsumer<CopyTarget, RuntimeException> failures;
  private final Map<CopyTarget, TableWriter> writers = new HashMap<>();
  private long rows;

  RangeWriters(
      Shape shape,
      Part part,
      List<CopyTarget> targets,
      BiConsumer<CopyTarget, RuntimeException> failures) {
    this.shape = shape;
    this.part = part;
    this.targets = targets;
    this.failures = failures;
  }

  @Override
  public void accept(Batch batch) {
    if (batch.signal() instanceof Signal.Drained drained && drained.rows() != rows) {
      throw new Fault.Transient(
          "%s, %s: %d rows were read, but %d were receipted"
              .formatted(shape.table(), part, drained.rows(), rows));
    }
    for (CopyTarget target : targets) {
      try {
        if (!target.cancelled()) {
          write(target, batch);
        }
      } catch (RuntimeException e) {
        failures.accept(target, e);
      }
    }
    if (targets.stream().allMatch(CopyTarget::cancelled)) {
      throw new CancellationException();
    }
    rows += batch.rows();
    batch.close();
  }

  private void write(CopyTarget target, Batch batch) {
    TableWriter writer = writers.computeIfAbsent(target, key -> target.sink().writer(shape, part));
    if (batch.signal() == null) {
      Receipt receipt = writer.apply(batch);
      receipt.check(batch);
      target.receipted(receipt.rows());
    } else {
      target.add(writer.finish());
      writers.remove(target);
    }
  }

  @Override
  public void close() {
    writers.values().forEach(TableWriter::abort);
  }
}
