package dev.tailrace.pipeline.runtime.delivery;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.state.Progress;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a {@link SinkWorker} tells the deciding thread, in order. */
public sealed interface SinkEvent {
  String sink();

  record Loaded(
      String sink, @Nullable Progress progress, Map<TableId, Optional<Sink.Stored>> tables)
      implements SinkEvent {}

  /**
   * Answers a commit.
   *
   * @param complete the tables that have come as far as the order says
   * @param written those of them that had changes
   * @param errors those that concern one table
   * @param whole false if the sink as a whole failed for some, which are then offered again
   * @param locked the commits that can be made again, once another session lets go of the table
   */
  record Committed(
      String sink,
      SinkOrder.Commit order,
      Set<TableId> complete,
      Map<TableId, Stamp> written,
      Map<TableId, RuntimeException> errors,
      boolean whole,
      Map<TableId, TableCommit> locked)
      implements SinkEvent {}

  record Saved(String sink, Progress progress) implements SinkEvent {}

  record Tagged(String sink, @Nullable RuntimeException error) implements SinkEvent {}

  /** See {@link Sink#olderRows}. */
  record OlderRows(String sink, TableId table, @Nullable String where) implements SinkEvent {}

  record TableFailed(String sink, TableId table, RuntimeException error) implements SinkEvent {}

  /** A merged table has lost a member's rows, or cannot vouch for them. */
  record Gap(String sink, TableId table, String why) implements SinkEvent {}

  /** The worker answers nothing more until it is opened again. */
  record SinkFailed(String sink, RuntimeException error) implements SinkEvent {}
}
