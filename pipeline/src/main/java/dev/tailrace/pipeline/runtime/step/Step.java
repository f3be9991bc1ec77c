package dev.tailrace.pipeline.runtime.step;

import java.time.Duration;

/** A part of the runtime that works when it is called. */
public interface Step {
  /** Does some work, and says whether there was any. */
  boolean step();

  /** For a thread that found no work: waits until there may be some, but no longer than this. */
  void idle(Duration most) throws InterruptedException;

  /**
   * How long its thread may wait before the next step, if nothing wakes it. Most steps have no
   * timers.
   */
  default Duration longestIdle() {
    return Duration.ofSeconds(30);
  }
}
