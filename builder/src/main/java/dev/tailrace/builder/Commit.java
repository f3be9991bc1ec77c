package dev.tailrace.builder;

/** A source transaction's place in the log, and its time in microseconds since 1970. */
public record Commit(Position position, long timeMicros) {}
