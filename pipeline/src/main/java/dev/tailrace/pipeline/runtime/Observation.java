package dev.tailrace.pipeline.runtime;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a pipeline knew at one time. {@link Health} makes a status of it at any later one.
 *
 * @param status without all that depends on the time
 * @param heardAt when the source last answered, or else was first asked; null if it is not asked
 * @param tables one for each of the status's
 */
record Observation(
    long at,
    Status status,
    @Nullable String sourceAddress,
    boolean sourceOpen,
    @Nullable Long heardAt,
    List<Sink> sinks,
    List<Table> tables) {
  /**
   * @param open whether it has been read once
   */
  record Sink(String name, @Nullable String address, boolean open, long commitMillis) {}

  /**
   * @param freshAt when it last had all that the source had
   * @param dueAt when it began to be behind; later than that if its source is polled
   * @param movedAt when it last made progress
   * @param needs what it waits for if the source and its sink both answer; null if it is not meant
   *     to move
   */
  record Table(long freshAt, long dueAt, long movedAt, @Nullable String needs) {}
}
