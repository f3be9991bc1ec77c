package dev.tailrace.builder;

import org.jspecify.annotations.Nullable;

/**
 * Where a batch comes from.
 *
 * @param sequence the batch's number in its part, from 0
 * @param position that of the last change; rows of a copy have none
 * @param cursor where a read would resume, if the source can say
 */
public record Origin(
    TableId table, Part part, long sequence, @Nullable Position position, @Nullable String cursor) {
  /** The table of a barrier, which belongs to all of them. */
  static final TableId ALL_TABLES = new TableId("", "");

  /** For rows that come from no source. */
  public static Origin of(TableId table) {
    return new Origin(table, new Part(0), 0, null, null);
  }
}
