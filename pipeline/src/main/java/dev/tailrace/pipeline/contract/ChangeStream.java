package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import java.time.Duration;

/** An open log. One thread uses it. */
public interface ChangeStream extends AutoCloseable {
  /**
   * Writes a bounded amount of the log to the inlet, marks transactions' ends there, and says
   * whether there was any. Between transactions it repeats the last mark.
   *
   * @throws Rejection for one table; the stream stays usable, and passes over that table from then
   *     on
   */
  boolean poll();

  /**
   * After a poll: for how long the server has sent nothing on this stream, not even a heartbeat. A
   * stream that has no heartbeat leaves that to {@link Source#log}.
   */
  default Duration silence() {
    return Duration.ZERO;
  }

  /** Keeps the connection up while nothing is being polled. */
  default void keepAlive() {}

  /** Returns once {@link Source#discover} sees every transaction that was polled. */
  default void settle() {}

  /** Lets the source discard its log up to this position. */
  default void acknowledge(Position position) {}

  @Override
  void close();

  /** A change that cannot be carried. It may have left half a row in its table's writer. */
  final class Rejection extends RuntimeException {
    private final TableId table;
    private final transient Position position;
    private final Fault fault;

    public Rejection(TableId table, Position position, Fault fault) {
      super(fault.getMessage(), fault);
      this.table = table;
      this.position = position;
      this.fault = fault;
    }

    public TableId table() {
      return table;
    }

    public Position position() {
      return position;
    }

    public Fault fault() {
      return fault;
    }
  }
}
