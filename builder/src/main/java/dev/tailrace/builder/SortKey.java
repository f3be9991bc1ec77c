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

  /** Compares cells of two columns of one type, where -1 is null. */
  public int compare(Column left, int i, Column right, int j) {
    if (isNull(left, i) || isNull(right, j)) {
      return Boolean.compare(isNull(left, i), isNull(right, j)) * (nullsFirst ? -1 : 1);
    }
    return Ordering.compare(left, i, right, j) * (descending ? -1 : 1);
  }

  static boolean isNull(Column cells, int cell) {
    return cell == Selection.NULL || (!cells.isPresent(cell) && !cells.isUnchanged(cell));
  }
}
