package dev.tailrace.pipeline.state;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.transform.Lineage;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The one small record that a sink stores after its tables' commits and before the acknowledgement.
 * It lets idle tables move on without commits of their own.
 *
 * @param drained whether the sink has had no change since a drain
 */
public record Progress(
    int version, List<Entry> tables, @Nullable Lineage lineage, boolean drained) {
  public static final int VERSION = 1;

  /**
   * One table. Positions are as {@link Json#text} gives them.
   *
   * @param committed the position that the table itself had
   * @param complete how far the table is complete, while it still has that position
   * @param resync whether a new copy was asked for, and is still owed
   * @param overLimit see {@link TableLifecycle#overLimit}
   */
  public record Entry(
      TableId table,
      TableState state,
      TableLifecycle.@Nullable Pause pause,
      @Nullable String reason,
      @Nullable String committed,
      @Nullable String complete,
      boolean holdsLog,
      boolean resync,
      @Nullable String overLimit,
      @Nullable Verified verified) {}

  public String encode() {
    return Json.write(this);
  }

  public static Progress decode(String text) {
    return Json.read(text, VERSION, Progress.class);
  }
}
