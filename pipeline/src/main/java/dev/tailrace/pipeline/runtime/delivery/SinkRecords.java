package dev.tailrace.pipeline.runtime.delivery;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Assignment;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.SharedSink;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.state.Progress;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Reads and stores one sink's progress, as far as it is this daemon's. The sink's worker uses it.
 */
final class SinkRecords {
  private final Sink sink;
  private final Sink perTable;
  private final Supplier<Assignment> assignment;
  private final Set<TableId> takenOver = new HashSet<>();
  private Optional<String> whole = Optional.empty();

  SinkRecords(Destination destination, Supplier<Assignment> assignment) {
    this.sink = destination.sink();
    this.perTable = destination.perTable();
    this.assignment = assignment;
  }

  @Nullable Progress open() {
    whole = perTable.open();
    return read(assignment.get()::has);
  }

  /** For tables that are new to the pipeline. Only another worker can have recorded them. */
  @Nullable Progress ofNew(Set<TableId> tables) {
    return assignment.get().isWorker() ? read(tables::contains) : null;
  }

  private @Nullable Progress read(Predicate<TableId> wanted) {
    return Progress.in(sink, whole).map(found -> found.only(wanted)).orElse(null);
  }

  Optional<Sink.Stored> stored(TableId table) {
    // Only once, since by a later time the table may be another daemon's again.
    if (assignment.get().succeeds()
        && sink instanceof SharedSink shared
        && !takenOver.contains(table)) {
      shared.takeOver(table);
      takenOver.add(table);
    }
    return perTable.stored(table);
  }

  void store(Progress progress, @Nullable Map<TableId, String> apart) {
    if (!assignment.get().isWorker() && apart != null) {
      ((LakeSink) sink).store(progress.encode(), apart);
    } else if (!assignment.get().isWorker()) {
      sink.store(progress.encode());
    } else if (!progress.tables().isEmpty()) {
      ((SharedSink) sink).storeParts(progress.parts());
    }
  }
}
