package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What one statement in a source's log did with values, where tables are known by name alone. */
public sealed interface Move {
  /**
   * The rows of one table are now in another, in columns of the same names.
   *
   * @param replaces whether it has taken the other's name, and is not just a rebuilt form of it
   */
  record Rows(TableId from, TableId to, boolean replaces) implements Move {}

  /**
   * Changes to a table's columns, which take effect at once.
   *
   * @param renamed the later names, by the earlier ones
   * @param computed by its later name, all that a column's new expression may read
   * @param touched the columns that were dropped or put in another place
   */
  record Columns(
      TableId table,
      Map<String, String> renamed,
      Map<String, List<String>> computed,
      Set<String> touched)
      implements Move {}
}
