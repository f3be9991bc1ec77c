package dev.tailrace.pipeline.contract;

import java.util.List;

/** The workers of a group. */
public record Roster(String name, List<Worker> workers) {
  /**
   * One of them.
   *
   * @param name its host and process id
   * @param self whether it is the one that tells this
   */
  public record Worker(String name, boolean self, List<String> tables) {}
}
