package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** Tables with no rows at a position, from which the log tells all that a sink is to get. */
public final class EmptySnapshot implements Snapshot {
  /** It has no rows to read. */
  public record Nothing() implements Range {
    @Override
    public Part part() {
      return new Part(0);
    }
  }

  private final Commit commit;
  private final Function<TableId, Optional<Shape>> shapes;

  public EmptySnapshot(Position position, Function<TableId, Optional<Shape>> shapes) {
    this.commit = Commit.now(position);
    this.shapes = shapes;
  }

  @Override
  public Commit commit() {
    return commit;
  }

  @Override
  public Plan plan(TableId table) {
    return new Plan(shapes.apply(table).orElseThrow(Snapshot::gone), List.of(new Nothing()), 0);
  }

  @Override
  public void close() {}
}
