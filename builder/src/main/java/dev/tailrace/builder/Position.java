package dev.tailrace.builder;

import java.util.Map;

/**
 * A point in a source's log. Positions are only partly ordered, so nothing may sort them. A
 * position names its source and holds no secret.
 */
public interface Position {
  /** Whether everything up to {@code other} also lies at or before this position. */
  boolean covers(Position other);

  /** The latest position that both this and {@code other} cover. */
  Position meet(Position other);

  /** The stored form, which starts with its version. */
  byte[] bytes();

  /**
   * Text that sorts as the commits of one source do. A snapshot's sorts after those of all the
   * changes that it holds.
   */
  String label();

  /** The part of this position that concerns one table, for a source that keeps a log for each. */
  default Position forTable(TableId table) {
    return this;
  }

  /** The earliest position that covers both this and {@code other}. */
  default Position join(Position other) {
    return (other.covers(this) && !covers(other)) ? other : this;
  }

  /** Its parts under the names that its engine has for them, each a Long or a String. */
  default Map<String, Object> details() {
    return Map.of();
  }
}
