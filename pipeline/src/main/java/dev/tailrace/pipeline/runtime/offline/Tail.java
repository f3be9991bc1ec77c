package dev.tailrace.pipeline.runtime.offline;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.Signal;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.changelog.ChangePrinter;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.CatalogScan;
import dev.tailrace.pipeline.contract.ChangeStream;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.runtime.source.CatalogWatch;
import dev.tailrace.pipeline.runtime.step.Budget;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.pipeline.transform.Transform;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Prints a source's changes from now on, with the rules applied. It uses no sink, and nothing of a
 * running pipeline's stream.
 */
public final class Tail implements Receiver, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Tail.class);

  private static final int STEPS_PER_ACKNOWLEDGEMENT = 20;

  private final Planner planner;
  private final BufferAllocator allocator;
  private final ChangePrinter printer;
  private final List<TablePattern> patterns;
  private final String sink;
  private final Inlet inlet;
  private final ChangeStream stream;
  private final Map<TableId, Transform> transforms = new HashMap<>();
  // Rows wait for the end of a poll, so that several tables' can be printed in order.
  private final Map<TableId, List<Batch>> waiting = new HashMap<>();
  private long steps;

  /**
   * Connects. The planner must have the pipeline's lineage.
   *
   * @param patterns none for every table
   * @param sink whose rules it applies, where those of the sinks differ
   */
  public Tail(
      Source source,
      Planner planner,
      Budget budget,
      List<TablePattern> patterns,
      String sink,
      ChangePrinter printer) {
    CatalogScan scan = source.discover();
    CatalogWatch.refuseUnmatchedRules(planner, scan, source);
    for (TablePattern pattern : patterns) {
      if (pattern.select(scan.shapes().keySet(), null).isEmpty()) {
        throw new Fault.Usage(pattern.noMatch(scan.shapes().keySet()));
      }
    }
    this.planner = planner;
    this.allocator = budget.allocator();
    this.printer = printer;
    this.patterns = patterns;
    this.sink = sink;
    this.inlet = new Inlet(budget.fit(BatchLimits.DEFAULT), budget.pool(), this);
    this.stream = source.watch(inlet, this::reshape);
  }

  private void reshape(Shape shape) {
    if (patterns.isEmpty()
        || patterns.stream()
            .anyMatch(pattern -> !pattern.select(List.of(shape.table()), null).isEmpty())) {
      transforms.compute(
          shape.table(),
          (table, earlier) -> shape.forSink(sink).map(planner::transform).orElse(null));
    }
  }

  /**
   * Prints what has come, and says whether there was anything.
   *
   * @throws UncheckedIOException if the output is closed
   */
  public boolean step() {
    if (++steps % STEPS_PER_ACKNOWLEDGEMENT == 0) {
      inlet.requestBarrier();
    }
    boolean worked = true;
    try {
      worked = stream.poll();
    } catch (ChangeStream.Rejection rejection) {
      inlet.abandon(rejection.table());
      LOG.warn("{} is no longer shown: {}", rejection.table(), rejection.getMessage());
    }
    inlet.flush();
    print();
    return worked;
  }

  @Override
  public void accept(Batch batch) {
    Transform transform = transforms.get(batch.table());
    if (batch.signal() instanceof Signal.Barrier) {
      // So that the slot holds no log while the command runs.
      stream.acknowledge(requireNonNull(batch.origin().position()));
    } else if (transform != null && batch.signal() instanceof Signal.NewShape shape) {
      LOG.warn(
          "{} is no longer shown: {}. Run this command again.", batch.table(), shape.description());
    } else if (transform != null) {
      try (Batch changes = transform.apply(batch, allocator)) {
        ChangeRows layout = new ChangeRows(transform.shape(), 0, allocator);
        if (changes.signal() instanceof Signal.Truncate truncate) {
          keep(layout.truncate(truncate.commit(), truncate.ordinal()));
        } else if (changes.rows() > 0) {
          keep(layout.changes(changes));
        }
      } catch (Fault.Unfit | Fault.Stale e) {
        transforms.remove(batch.table());
        LOG.warn("{} is no longer shown: {}", batch.table(), e.getMessage());
      }
    }
    batch.close();
  }

  private void keep(Batch rows) {
    waiting.computeIfAbsent(rows.table(), table -> new ArrayList<>()).add(rows);
  }

  private void print() {
    try {
      printer.print(
          waiting.values().stream()
              .map(batches -> batches.stream().map(Batch::retain).iterator())
              .toList());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      waiting.values().forEach(batches -> batches.forEach(Batch::close));
      waiting.clear();
    }
  }

  @Override
  public void close() {
    stream.close();
    inlet.close();
    waiting.values().forEach(batches -> batches.forEach(Batch::close));
  }
}
