package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Every name that tables and their columns have had, and which of them wait to be accepted. Rules
 * match any of those names, and so follow a column through renames. Each sink stores this with its
 * progress.
 *
 * @param sealed whether the tables of the first look are all here, so that any other is new
 */
public record Lineage(boolean sealed, List<Table> tables) {
  /**
   * One table.
   *
   * @param names the last is the present one
   * @param columns empty unless a rule needs them
   */
  public record Table(String id, List<TableId> names, boolean held, List<Column> columns) {
    public TableId name() {
      return names.get(names.size() - 1);
    }

    /** Two sinks' accounts of it. What either has accepted is accepted. */
    Table merge(Table other) {
      Map<Integer, Column> merged = new TreeMap<>();
      Stream.concat(other.columns.stream(), columns.stream())
          .forEach(
              column ->
                  merged.merge(
                      column.number(),
                      column,
                      (theirs, ours) ->
                          new Column(
                              ours.number(),
                              then(theirs.names(), ours.names()),
                              theirs.held() && ours.held(),
                              theirs.live() && ours.live())));
      return new Table(
          id, then(other.names, names), held && other.held, List.copyOf(merged.values()));
    }
  }

  /**
   * One column, present or dropped.
   *
   * @param number negative for one of an earlier table of this name
   */
  public record Column(int number, List<String> names, boolean held, boolean live) {
    public String name() {
      return names.get(names.size() - 1);
    }

    Column accepted() {
      return new Column(number, names, false, live);
    }
  }

  /** All names once, ending with the later ones. */
  static <T> List<T> then(List<T> earlier, List<T> later) {
    return Stream.concat(earlier.stream().filter(name -> !later.contains(name)), later.stream())
        .toList();
  }
}
