package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Signal;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/** Makes each change a row. On the way to a new copy, the changes may come in several shapes. */
final class OpenChangelog extends OpenTable {
  private final List<TableCommit.Step> steps = new ArrayList<>();
  private Shape shape;
  private int era;
  private @Nullable ChangeRows layout;
  private final BufferAllocator allocator;

  OpenChangelog(Sink sink, Stamp stamp, BufferAllocator allocator) {
    super(sink, stamp);
    this.allocator = allocator;
    this.shape = stamp.shape();
    this.era = requireNonNull(stamp.era());
  }

  @Override
  void add(Batch batch, Shape of) {
    reshape(of, era);
    append(
        batch.signal() instanceof Signal.Truncate truncate
            ? layout().truncate(truncate.commit(), truncate.ordinal())
            : layout().changes(batch));
  }

  /** Writes the truncate that comes before the rows of a new copy. */
  void startOver(CopyTarget.Taken copy) {
    reshape(copy.shape(), copy.era());
    append(layout().truncate(copy.commit(), 0));
  }

  private void reshape(Shape next, int nextEra) {
    if (!next.equals(shape) || nextEra != era) {
      endStep();
      shape = next;
      era = nextEra;
      layout = null;
    }
  }

  private ChangeRows layout() {
    if (layout == null) {
      layout = new ChangeRows(shape, era, allocator);
    }
    return layout;
  }

  private void append(Batch batch) {
    try (batch) {
      write(batch, batch.schema());
      rows += batch.rows();
    }
  }

  private void endStep() {
    finishWriter()
        .ifPresent(fragments -> steps.add(new TableCommit.Append(layout().schema(), fragments)));
  }

  @Override
  List<TableCommit.Step> finish() {
    endStep();
    List<TableCommit.Step> finished = List.copyOf(steps);
    steps.clear();
    return finished;
  }

  @Override
  void abort() {
    super.abort();
    steps.forEach(step -> sink.discard(step.fragments()));
    steps.clear();
  }
}
