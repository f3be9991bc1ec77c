package dev.tailrace.pipeline.runtime.stream;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Variant;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.pipeline.transform.Transform;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.arrow.memory.BufferAllocator;

/** One table's way through the rules, in one stream. Sinks with the same rules share the work. */
final class Ruled {
  /** In which the source writes it. */
  final Shape shape;

  private final Planner planner;
  private final BufferAllocator allocator;
  private final Map<Shape, Transform> byShape = new HashMap<>();
  private final Map<String, Transform> bySink = new HashMap<>();

  Ruled(Shape shape, Planner planner, BufferAllocator allocator) {
    this.shape = shape;
    this.planner = planner;
    this.allocator = allocator;
  }

  /** Throws {@link Fault.Unfit} if the sink gets nothing of this version. */
  Transform of(String sink) {
    return bySink.computeIfAbsent(
        sink,
        first ->
            byShape.computeIfAbsent(
                shape
                    .forSink(sink)
                    .orElseThrow(
                        () ->
                            new Fault.Unfit(
                                Optional.ofNullable(shape.variants().get(sink))
                                    .map(Variant::obstacle)
                                    .orElse("the sink no longer selects it"))),
                planner::transform));
  }

  /** What the rules make of one batch, which the caller keeps. */
  final class Results implements AutoCloseable {
    private final Batch batch;
    private final IdentityHashMap<Transform, Batch> made = new IdentityHashMap<>(2);

    Results(Batch batch) {
      this.batch = batch;
    }

    /** It lasts until this is closed. See {@link Transform#apply} for what it throws. */
    Batch of(Transform transform) {
      return made.computeIfAbsent(transform, first -> transform.apply(batch, allocator));
    }

    @Override
    public void close() {
      made.values().forEach(Batch::close);
    }
  }
}
