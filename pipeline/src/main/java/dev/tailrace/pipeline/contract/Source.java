package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A database to copy and follow. Nothing connects until a method needs to. {@link #describe},
 * {@link #snapshot} and {@link #read} run on the copy's threads, beside the rest. Errors are {@link
 * Fault}s.
 */
public interface Source extends AutoCloseable {
  /** Throws unless the server is ready to be followed. Changes nothing. */
  void prepare();

  /** Reads {@link Position#bytes}, without connecting. */
  Position position(byte[] stored);

  /**
   * Throws {@link Fault.Fatal} if a position is another source's, or one that this source has lost.
   * It is thorough the first time after {@link #prepare}, when no stream may be open.
   */
  void checkHistory(Collection<Position> stored);

  /** Looks at the selected tables. Changes nothing. */
  Survey discover();

  /** Stops logging the tables that a survey refuses or lacks. */
  void logOnly(Survey survey);

  /** Where a table lives whose name is typed with no schema. */
  String defaultSchema();

  /** Whether the config selects a table of this name, be there one or not. It does not connect. */
  boolean selects(TableId table);

  /**
   * Whether a table that a sink would write is one that this source selects. Any thread may call
   * this.
   *
   * @param database names a database in a way that a source and a sink of one engine agree on
   */
  boolean reads(String database, TableId table);

  /** What the log has of a table between two of its shapes. It does not connect. */
  Continuity continuity(Shape earlier, Shape later);

  /** One table's shape now, or none if it is gone or refused. */
  Optional<Shape> describe(TableId table);

  /** A position that covers every commit so far, and that a stream will reach. */
  Position now();

  /** The log that the source keeps for this pipeline, or none before the first snapshot. */
  Optional<Log> log();

  /** How many bytes of log a mirror that stands still may hold back. */
  long logBudget();

  /** What a snapshot in the making is waiting for, in words for the user. */
  Optional<String> waitingFor();

  /** Starts logging the tables, and fixes one state of them. May wait long for other sessions. */
  Snapshot snapshot(Set<TableId> tables);

  /** Writes the rows of one range of an open snapshot. */
  void read(Range range, Inlet inlet);

  /**
   * Follows the log from just after {@code from}.
   *
   * @param tables the tables to write to the inlet; changes to others are passed over
   */
  ChangeStream stream(Position from, List<Follow> tables, Inlet inlet);

  /**
   * Follows every logged table from now on, as a {@link Past} does, beside any stream of the
   * pipeline. It leaves nothing at the source once it is closed.
   */
  ChangeStream watch(Inlet inlet, Consumer<Shape> reshaped);

  /** Removes all that the pipeline made at the source, and says what that was. */
  List<String> remove();

  @Override
  void close();

  /**
   * A table to follow. Transactions that {@code from} covers may have another shape, and are passed
   * over.
   */
  record Follow(Shape shape, Position from, @Nullable Past past) {}

  /**
   * Has a table followed by its name, in whatever shapes the log has it, and no further than a
   * position.
   *
   * @param reshaped told of each shape after the rows before it were sent, and before its own
   */
  record Past(Position until, Consumer<Shape> reshaped) {}

  enum Continuity {
    /** Every change. */
    WHOLE,
    /** Perhaps not every change, since it was not logged for a time. */
    BROKEN,
    /** The later shape is that of a new table with the same name. */
    OTHER_TABLE
  }

  /** The retained log at one moment. */
  interface Log {
    /** What holds the log, in words for the user. */
    String name();

    /** The earliest position that a stream can start from; none if the log was lost. */
    Optional<Position> oldest();

    long heldBytes();

    /** The bytes of log that were written after a position. */
    long bytesAfter(Position position);
  }
}
