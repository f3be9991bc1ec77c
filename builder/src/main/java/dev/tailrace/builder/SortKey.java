package dev.tailrace.builder;

/** One column of a sort. Values follow {@link Ordering}. */
public record SortKey(int column, boolean descending, boolean nullsFirst) {
  /** With nulls last, as in Postgres. */
  public static SortKey ascending(int column) {
    return new SortKey(column, false, false);
  }

  /** With nulls first, as in Postgres. */
  public static SortKey descending(int column) {
    return new SortKey(column, true, true);
  }
}
