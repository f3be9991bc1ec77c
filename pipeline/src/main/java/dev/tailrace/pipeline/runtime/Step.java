package dev.tailrace.pipeline.runtime;

/** A part of the runtime that works when it is called. */
@FunctionalInterface
public interface Step {
  /** Does some work, and says whether there was any. */
  boolean step();
}
