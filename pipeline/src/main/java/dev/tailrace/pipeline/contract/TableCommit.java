package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One table's share of a commit.
 *
 * @param expected what the sink must hold now, or null for no table; this fences a second writer
 */
public record TableCommit(@Nullable Stamp expected, Stamp next, List<Step> steps) {
  public TableId table() {
    return next.shape().table();
  }

  public List<Fragment> fragments() {
    return steps.stream().flatMap(step -> step.fragments().stream()).toList();
  }

  /** The steps take effect in order, and become visible together. */
  public sealed interface Step {
    List<Fragment> fragments();
  }

  /** Publishes what the stream's writer made. */
  public record Apply(List<Fragment> fragments) implements Step {}

  /** Removes every row that was committed before. */
  public record Truncate() implements Step {
    @Override
    public List<Fragment> fragments() {
      return List.of();
    }
  }

  /** Makes a copy the whole content of the table, in the new stamp's shape. */
  public record Replace(List<Fragment> fragments) implements Step {}
}
