package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Roster;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.state.Verified;
import dev.tailrace.pipeline.transform.Exposures;
import dev.tailrace.pipeline.transform.Planner;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A pipeline at one moment. This is what {@code status --json} prints.
 *
 * @param running false if this was read from the sinks, with no daemon at work
 * @param standby whether the daemon only waits to take over
 * @param runsElsewhere whether there is a daemon, though none has this state folder
 * @param group null unless workers share the tables
 * @param source its kind
 * @param log what holds the source's log, if anything does yet
 * @param alarm why the log is held whatever its budget
 * @param sourceError the last one, while the source is being retried
 * @param sinkErrors the same, by sink
 * @param changes how many each sink has been sent since the start or the last reload
 * @param rowsRead from the source's tables since then, by copies and by verify
 * @param copySecondsLeft at the rate that the copy has had
 * @param held what is new at the source, and reaches no sink until it is accepted
 */
public record Status(
    int version,
    String name,
    boolean running,
    boolean standby,
    boolean runsElsewhere,
    @Nullable Roster group,
    String source,
    @Nullable String log,
    @Nullable Long logHeldBytes,
    long spoolBytes,
    @Nullable String alarm,
    @Nullable String waitingFor,
    @Nullable String sourceError,
    Map<String, String> sinkErrors,
    Map<String, Long> changes,
    long rowsRead,
    @Nullable Long copySecondsLeft,
    List<Table> tables,
    List<Held> held) {
  public static final int VERSION = 1;

  /**
   * One mirror.
   *
   * @param rows as of its last commit; absent for a mirror that takes upserts
   * @param position how far it is complete
   * @param lagBytes the log that the source has written since; absent if it will be copied instead
   * @param lagSeconds how long that log has been seen to be there
   * @param reason why it is paused, gone or being copied
   * @param olderData what the rules now hide and the sink still has, and where
   * @param leftOut what a changelog was not sent
   * @param maintenanceError why its last maintenance failed
   * @param overLimit why the copy that it needs waits for {@code resync}
   * @param changes see {@link Stamp#changes}
   */
  public record Table(
      String table,
      String sink,
      TableState state,
      @Nullable Long rows,
      @Nullable String position,
      @Nullable Long lagBytes,
      @Nullable Long lagSeconds,
      @Nullable Long copiedRows,
      @Nullable Long estimatedRows,
      @Nullable String reason,
      @Nullable String olderData,
      @Nullable String leftOut,
      @Nullable String maintenanceError,
      @Nullable String overLimit,
      @Nullable List<Stamp.Change> changes,
      @Nullable Verified verified) {}

  /** A table, or one column of it. */
  public record Held(String table, @Nullable String column) {
    static Held of(Planner.Held held) {
      return new Held(held.table().toString(), held.column());
    }

    @Override
    public String toString() {
      return column == null ? "Table " + table : "Column \"" + column + "\" of " + table;
    }
  }

  /** With what the daemon's membership knows. */
  public Status with(boolean elsewhere, @Nullable Roster roster, @Nullable String trouble) {
    return with(elsewhere, roster, sourceError != null ? sourceError : trouble, sinkErrors, tables);
  }

  /** With the tables that only another account has. */
  public Status withOthers(Status other) {
    Set<String> own = tables.stream().map(Table::table).collect(toSet());
    Map<String, String> errors = new LinkedHashMap<>(other.sinkErrors);
    errors.putAll(sinkErrors);
    return with(
        runsElsewhere,
        group,
        sourceError,
        errors,
        Stream.concat(
                tables.stream(),
                other.tables.stream().filter(table -> !own.contains(table.table())))
            .sorted(Comparator.comparing(Table::table))
            .toList());
  }

  private Status with(
      boolean elsewhere,
      @Nullable Roster roster,
      @Nullable String error,
      Map<String, String> errors,
      List<Table> all) {
    return new Status(
        version,
        name,
        running,
        standby,
        elsewhere,
        roster,
        source,
        log,
        logHeldBytes,
        spoolBytes,
        alarm,
        waitingFor,
        error,
        errors,
        changes,
        rowsRead,
        copySecondsLeft,
        all,
        held);
  }

  /** Whether nothing fails, differs or waits for a person. */
  @JsonProperty(access = JsonProperty.Access.READ_ONLY)
  public boolean healthy() {
    return !anyError() && !anyPaused() && !anyDiffers();
  }

  public boolean anyError() {
    return alarm != null || sourceError != null || !sinkErrors.isEmpty();
  }

  /** Whether a table stands still until a person acts. */
  public boolean anyPaused() {
    return tables.stream()
        .anyMatch(table -> table.state() == TableState.PAUSED || table.overLimit() != null);
  }

  public boolean anyDiffers() {
    return tables.stream()
        .anyMatch(
            table ->
                table.verified() != null && table.verified().outcome() == Verified.Outcome.DIFFERS);
  }

  static Table of(
      Mirror mirror,
      Mirrors mirrors,
      Source.@Nullable Log log,
      Function<Position, @Nullable Long> secondsBehind,
      @Nullable CopyTarget copy,
      @Nullable String olderRows,
      @Nullable String maintenanceError,
      Function<Shape, List<String>> wouldHide) {
    Stamp stamp = mirrors.stamp(mirror);
    Position complete = mirrors.ledger().complete(mirror);
    OptionalLong lag =
        (log == null || complete == null || mirrors.ledger().held(mirror) == null)
            ? OptionalLong.empty()
            : log.bytesAfter(complete);
    long rows = stamp == null ? 0 : stamp.rows();
    return new Table(
        mirror.table().toString(),
        mirror.sink(),
        mirrors.state(mirror),
        rows == Stamp.UNCOUNTED ? null : rows,
        complete == null ? null : complete.toString(),
        lag.isPresent() ? lag.getAsLong() : null,
        (lag.isPresent() && complete != null) ? secondsBehind.apply(complete) : null,
        copy == null ? null : copy.rows(),
        copy == null ? null : copy.estimatedRows(),
        mirrors.lifecycle(mirror).reason(),
        stamp == null
            ? null
            : olderData(
                stamp,
                mirrors.state(mirror) == TableState.GONE
                    ? wouldHide.apply(stamp.shape())
                    : Optional.ofNullable(mirrors.surveyed(mirror.table()))
                        .map(now -> Exposures.between(stamp.shape(), now))
                        .orElse(List.of()),
                olderRows),
        (stamp == null || stamp.omissions() == null) ? null : leftOut(stamp.omissions()),
        maintenanceError,
        mirrors.lifecycle(mirror).overLimit(),
        stamp == null ? null : stamp.changes(),
        mirrors.verified(mirror));
  }

  private static String leftOut(Stamp.Omissions omissions) {
    return Stream.concat(
            Stream.ofNullable(omissions.truncate()).map(at -> "a truncate at " + at),
            Stream.ofNullable(omissions.copy())
                .map(
                    at ->
                        "a copy at "
                            + at
                            + ", when the table was new or had changed in a way that its log may not show"))
        .collect(joining(", and "));
  }

  private static @Nullable String olderData(
      Stamp stamp, List<String> present, @Nullable String olderRows) {
    List<String> places = new ArrayList<>();
    if (!present.isEmpty()) {
      places.add(
          String.join(", ", present)
              + ": in the table itself, until it is copied again or dropped.");
    }
    if (stamp.exposure() != null && olderRows != null) {
      places.add(String.join(", ", stamp.exposure().what()) + ": " + olderRows);
    }
    return places.isEmpty() ? null : String.join(" ", places);
  }
}
