package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toSet;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import dev.tailrace.pipeline.contract.Roster;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.state.Repaired;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.state.Verified;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A pipeline at one moment. This is what {@code status --json} prints.
 *
 * @param release see {@link Release#NAME}; that of the daemon, and absent if none runs
 * @param running false if this was read from the sinks, with no daemon at work
 * @param starting whether the daemon has yet to open its source or a sink
 * @param ageSeconds how long ago the pipeline last told of itself; times are counted up to now all
 *     the same
 * @param waits what has not answered
 * @param standby whether the daemon only waits to take over
 * @param runsElsewhere whether there is a daemon, though none has this state folder
 * @param group null unless workers share the tables
 * @param source its kind
 * @param log what holds the source's log, if anything does yet
 * @param alarm why the log is held whatever its budget
 * @param sourceError the last one, while the source is being retried; or that it is silent
 * @param sinkErrors the same, by sink
 * @param changes how many each sink has been sent since the start or the last reload
 * @param rowsRead from the source's tables since then, by copies and by verify
 * @param copySecondsLeft at the rate that the copy has had
 * @param held what is new at the source, and reaches no sink until it is accepted
 */
public record Status(
    int version,
    String name,
    @Nullable String release,
    boolean running,
    boolean starting,
    long ageSeconds,
    List<Wait> waits,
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

  /** A daemon of an earlier release tells of no waits. */
  public Status {
    waits = waits == null ? List.of() : waits;
  }

  /**
   * A call that has not returned.
   *
   * @param sink null for the source
   * @param what in words that follow "waiting for"
   */
  public record Wait(@Nullable String sink, @Nullable String address, String what, long seconds) {}

  /**
   * One mirror.
   *
   * @param rows as of its last commit; absent for a mirror that takes upserts
   * @param position how far it is complete
   * @param lagBytes the log that the source has written since; absent if it will be copied instead
   * @param lagRecords the same in records, where the source counts those
   * @param lagSeconds the age of its data: how long ago it last had all that the source had
   * @param lateSeconds how much of that is beyond its commit interval and the time between polls
   * @param stalledSeconds for how long it has been behind with no progress, once that is too long
   * @param waitingFor what keeps it from going on, once it is behind and stands still
   * @param catchUp what it is being brought to by itself, and how far that has come
   * @param behindOthers whether the other tables of its transactional sink are at a later moment
   * @param reason why it is paused, gone, refreshed or being copied
   * @param olderData what the rules now hide and the sink still has, and where
   * @param leftOut what a changelog was not sent
   * @param maintenanceError why its last maintenance failed
   * @param overLimit why the copy that it needs waits for {@code resync}
   * @param changes see {@link Stamp#changes}
   * @param retyped the columns that a value has made text or bytes in this sink, each with why
   */
  public record Table(
      String table,
      String sink,
      TableState state,
      @Nullable Long rows,
      @Nullable String position,
      @Nullable Long lagBytes,
      @Nullable Long lagRecords,
      @Nullable Long lagSeconds,
      @Nullable Long lateSeconds,
      @Nullable Long stalledSeconds,
      @Nullable String waitingFor,
      @Nullable String catchUp,
      boolean behindOthers,
      @Nullable Long copiedRows,
      @Nullable Long estimatedRows,
      @Nullable String reason,
      @Nullable String olderData,
      @Nullable String leftOut,
      @Nullable String maintenanceError,
      @Nullable String overLimit,
      @Nullable List<Stamp.Change> changes,
      @Nullable Verified verified,
      @Nullable Repaired repaired,
      @Nullable List<String> retyped) {
    Table judged(long lag, @Nullable Long late, @Nullable Long stalled, @Nullable String cause) {
      return new Table(
          table,
          sink,
          state,
          rows,
          position,
          lagBytes,
          lagRecords,
          lag,
          late,
          stalled,
          cause,
          catchUp,
          behindOthers,
          copiedRows,
          estimatedRows,
          reason,
          olderData,
          leftOut,
          maintenanceError,
          overLimit,
          changes,
          verified,
          repaired,
          retyped);
    }
  }

  /**
   * A table, or one column of it.
   *
   * @param reason from "it" on
   * @param sinks those that it is held from; absent if that is all
   */
  public record Held(
      String table,
      @Nullable String column,
      String reason,
      @JsonInclude(JsonInclude.Include.NON_EMPTY) List<String> sinks) {
    public Held {
      sinks = sinks == null ? List.of() : sinks;
    }

    static Held of(dev.tailrace.pipeline.transform.Held held) {
      return new Held(held.table().toString(), held.column(), held.why(), held.sinks());
    }

    @Override
    public String toString() {
      return dev.tailrace.pipeline.transform.Held.subject(table, column);
    }
  }

  /** With what the daemon's membership knows. */
  public Status with(boolean elsewhere, @Nullable Roster roster, @Nullable String trouble) {
    return with(
        starting,
        ageSeconds,
        waits,
        elsewhere,
        roster,
        sourceError != null ? sourceError : trouble,
        sinkErrors,
        tables);
  }

  /** With the tables that only another account has. */
  public Status withOthers(Status other) {
    Set<String> own = tables.stream().map(Table::table).collect(toSet());
    Map<String, String> errors = new LinkedHashMap<>(other.sinkErrors);
    errors.putAll(sinkErrors);
    return with(
        starting,
        ageSeconds,
        waits,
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

  /** For a pipeline that has ended, in a daemon that is about to start another. */
  public Status restarting() {
    return with(true, ageSeconds, waits, runsElsewhere, group, sourceError, sinkErrors, tables);
  }

  Status with(
      boolean starts,
      long age,
      List<Wait> unanswered,
      boolean elsewhere,
      @Nullable Roster roster,
      @Nullable String error,
      Map<String, String> errors,
      List<Table> all) {
    return new Status(
        version,
        name,
        release,
        running,
        starts,
        age,
        unanswered,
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

  /** Whether it has started, and nothing fails, stalls, differs or waits for a person. */
  @JsonProperty(access = JsonProperty.Access.READ_ONLY)
  public boolean healthy() {
    return !starting && !anyError() && !anyStalled() && !anyPaused() && !anyDiffers();
  }

  public boolean anyStalled() {
    return tables.stream().anyMatch(table -> table.stalledSeconds() != null);
  }

  /** A sentence for each thing that stalled tables wait for. */
  public List<String> stalls() {
    return tables.stream()
        .filter(table -> table.stalledSeconds() != null)
        .collect(groupingBy(table -> String.valueOf(table.waitingFor()), TreeMap::new, toList()))
        .values()
        .stream()
        .map(
            alike ->
                "%s in %s is behind, and has made no progress for %d s. It waits for %s.%s"
                    .formatted(
                        alike.get(0).table(),
                        alike.get(0).sink(),
                        alike.get(0).stalledSeconds(),
                        alike.get(0).waitingFor(),
                        alike.size() == 1 ? "" : " So it is with " + (alike.size() - 1) + " more."))
        .toList();
  }

  public boolean anyError() {
    return alarm != null || sourceError != null || !sinkErrors.isEmpty();
  }

  /** Among the tables that are not gone, if any has a lag. */
  public @Nullable Long highestLagSeconds() {
    return tables.stream()
        .filter(table -> table.state() != TableState.GONE)
        .map(Table::lagSeconds)
        .filter(Objects::nonNull)
        .max(Comparator.naturalOrder())
        .orElse(null);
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
}
