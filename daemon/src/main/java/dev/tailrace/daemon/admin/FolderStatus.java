package dev.tailrace.daemon.admin;

import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.TableState;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The pipelines of a folder at one moment. This is what {@code status --json} prints for one.
 *
 * @param running whether a daemon runs the folder
 */
public record FolderStatus(
    int version, boolean running, boolean healthy, List<Pipeline> pipelines) {
  public static final int VERSION = 1;

  /**
   * One of them.
   *
   * @param file its name in the folder
   * @param state in a few words
   * @param lagSeconds the highest of its tables
   * @param error why it does not run, or why it runs with an earlier config
   * @param status absent if it has none, and in a brief answer
   */
  public record Pipeline(
      String file,
      String name,
      String state,
      boolean healthy,
      long tables,
      @Nullable Long lagSeconds,
      @Nullable String error,
      @Nullable Status status) {
    /** The only one of its process. */
    static Pipeline of(Status status) {
      return of(Path.of(""), status.name(), status, null);
    }

    public static Pipeline of(
        Path file, String name, @Nullable Status status, @Nullable String error) {
      List<Status.Table> tables =
          status == null
              ? List.of()
              : status.tables().stream().filter(table -> table.state() != TableState.GONE).toList();
      boolean healthy = error == null && (status == null || status.healthy());
      return new Pipeline(
          file.getFileName().toString(),
          name,
          status == null
              ? (error == null ? "not running" : "failed")
              : (status.starting() && !status.anyError() && error == null)
                  ? "starting"
                  : !healthy
                      ? "needs attention"
                      : status.standby()
                          ? "standing by"
                          : status.running()
                              ? "healthy"
                              : status.runsElsewhere() ? "running elsewhere" : "not running",
          healthy,
          tables.stream().map(Status.Table::table).distinct().count(),
          status == null ? null : status.highestLagSeconds(),
          error,
          status);
    }
  }

  public static FolderStatus of(boolean running, List<Pipeline> pipelines) {
    return new FolderStatus(
        VERSION, running, pipelines.stream().allMatch(Pipeline::healthy), pipelines);
  }

  FolderStatus brief() {
    return of(
        running,
        pipelines.stream()
            .map(
                each ->
                    new Pipeline(
                        each.file,
                        each.name,
                        each.state,
                        each.healthy,
                        each.tables,
                        each.lagSeconds,
                        each.error,
                        null))
            .toList());
  }
}
