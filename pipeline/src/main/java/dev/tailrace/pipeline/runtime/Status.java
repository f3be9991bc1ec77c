package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableState;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A pipeline at one moment. This is what {@code status --json} prints.
 *
 * @param running false if this was read from the sinks, with no daemon at work
 * @param log what holds the source's log, if anything does yet
 * @param sourceError the last one, while the source is being retried
 * @param sinkErrors the same, by sink
 */
public record Status(
    int version,
    String name,
    boolean running,
    @Nullable String log,
    @Nullable Long logHeldBytes,
    @Nullable String waitingFor,
    @Nullable String sourceError,
    Map<String, String> sinkErrors,
    List<Table> tables) {
  public static final int VERSION = 1;

  /**
   * One mirror.
   *
   * @param rows as of its last commit
   * @param position how far it is complete
   * @param lagBytes the log that the source has written since; absent if it will be copied instead
   * @param reason why it is paused, gone or being copied
   */
  public record Table(
      String table,
      String sink,
      TableState state,
      long rows,
      @Nullable String position,
      @Nullable Long lagBytes,
      @Nullable Long copiedRows,
      @Nullable Long estimatedRows,
      @Nullable String reason) {}

  public boolean anyError() {
    return sourceError != null || !sinkErrors.isEmpty();
  }

  public boolean anyPaused() {
    return tables.stream().anyMatch(table -> table.state() == TableState.PAUSED);
  }

  static Table of(
      Mirror mirror, Mirrors mirrors, Source.@Nullable Log log, @Nullable CopyTarget copy) {
    Stamp stamp = mirrors.stamp(mirror);
    Position complete = mirrors.ledger().complete(mirror);
    Long lag =
        log == null || complete == null || mirrors.ledger().held(mirror) == null
            ? null
            : log.bytesAfter(complete);
    return new Table(
        mirror.table().toString(),
        mirror.sink(),
        mirrors.state(mirror),
        stamp == null ? 0 : stamp.rows(),
        complete == null ? null : complete.toString(),
        lag,
        copy == null ? null : copy.rows(),
        copy == null ? null : copy.estimatedRows(),
        mirrors.lifecycle(mirror).reason());
  }
}
