package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.CopySchedule;
import dev.tailrace.pipeline.runtime.copy.CopyTarget;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.source.SourceLink;
import dev.tailrace.pipeline.runtime.stream.StreamReader;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.transform.Exposures;
import dev.tailrace.pipeline.transform.Planner;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says where each mirror stands, but for all that depends on the time. */
record TableStatus(
    Mirrors mirrors,
    SinkLinks links,
    SourceLink source,
    CatchUps catchUps,
    CopySchedule copies,
    StreamReader reader,
    Planner planner,
    Path file) {
  Status.Table of(Mirror mirror, boolean running) {
    Stamp stamp = mirrors.stamp(mirror);
    SinkLink link = links.of(mirror);
    CopyTarget copy = copies.running(mirror);
    Position complete = mirrors.ledger().complete(mirror);
    Source.Log log = source.log();
    OptionalLong lag = OptionalLong.empty();
    OptionalLong records = OptionalLong.empty();
    if (log != null && complete != null && mirrors.ledger().held(mirror) != null) {
      lag = log.bytesAfter(complete);
      records = log.recordsAfter(complete.forTable(mirror.table()));
    }
    List<String> retyped =
        stamp == null ? List.of() : mirrors.fallbacks.describe(mirror, stamp.shape());
    long rows = stamp == null ? 0 : stamp.rows();
    TableState state = mirrors.state(mirror);
    // A table that an earlier run left streaming is not, until this one has caught up with it.
    boolean streams =
        !running || (reader.caughtUp() && mirrors.ledger().attached().contains(mirror));
    return new Status.Table(
        mirror.table().toString(),
        mirror.sink(),
        (state == TableState.STREAMING && !streams) ? TableState.CATCHING_UP : state,
        rows == Stamp.UNCOUNTED ? null : rows,
        complete == null ? null : complete.toString(),
        lag.isPresent() ? lag.getAsLong() : null,
        records.isPresent() ? records.getAsLong() : null,
        null,
        null,
        null,
        null,
        catchUps.why(mirror).orElse(null),
        state != TableState.GONE
            && state != TableState.REFRESHING
            && link.moment.lacks(mirror.table()),
        copy == null ? null : copy.rows(),
        copy == null ? null : copy.estimatedRows(),
        completed(mirrors.lifecycle(mirror).reason(), mirror),
        stamp == null
            ? null
            : olderData(stamp, nowHidden(mirror, stamp.shape()), link.olderRows(mirror.table())),
        (stamp == null || stamp.omissions() == null) ? null : leftOut(stamp.omissions()),
        link.destination
            .maintenance()
            .map(work -> work.trouble(link.destination.into(mirror.table())))
            .orElse(null),
        completed(mirrors.lifecycle(mirror).overLimit(), mirror),
        stamp == null ? null : stamp.changes(),
        mirrors.verified(mirror),
        mirrors.repaired(mirror),
        retyped.isEmpty() ? null : retyped);
  }

  private @Nullable String completed(@Nullable String message, Mirror mirror) {
    return message == null ? null : Commands.on(mirror.complete(message), file);
  }

  private List<String> nowHidden(Mirror mirror, Shape stored) {
    return mirrors.state(mirror) == TableState.GONE
        ? planner.wouldHide(mirror.sink(), stored)
        : Optional.ofNullable(mirrors.scanned(mirror))
            .map(now -> Exposures.between(stored, now))
            .orElse(List.of());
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
