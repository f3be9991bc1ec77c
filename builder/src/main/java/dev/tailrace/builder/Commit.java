package dev.tailrace.builder;

/** A source transaction's place in the log, and its time in microseconds since 1970. */
public record Commit(Position position, long timeMicros) {
  /** For one that has no time of its own. */
  public static Commit now(Position position) {
    return new Commit(position, System.currentTimeMillis() * 1000);
  }
}
