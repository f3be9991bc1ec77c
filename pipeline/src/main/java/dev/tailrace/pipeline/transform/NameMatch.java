package dev.tailrace.pipeline.transform;

import static java.util.stream.Collectors.toMap;

import dev.tailrace.pipeline.store.LocalFiles;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Numbers the columns of a source that knows them by name alone. A column keeps its number while it
 * keeps its name, so a hidden one that is missing or out of its place may now be any other.
 *
 * @param known the earlier columns, and the new ones that may have a missing one's values
 * @param doubts about the table as a whole
 */
record NameMatch(
    List<SourceTable.Column> numbered, List<Lineage.Column> known, List<Lineage.Doubt> doubts) {
  /**
   * @param explained the names that the source's log has shown to be dropped, renamed or moved
   */
  static NameMatch of(
      SourceTable table, Lineage.Table earlier, Set<String> explained, TableRules rules) {
    Map<String, Integer> numbers =
        earlier.live().stream()
            .collect(toMap(Lineage.Column::name, Lineage.Column::number, Math::max));
    List<String> before = earlier.live().stream().map(Lineage.Column::name).toList();
    List<String> now = table.columnNames();
    int last = earlier.columns().stream().mapToInt(Lineage.Column::number).max().orElse(0);
    List<SourceTable.Column> numbered = new ArrayList<>();
    for (SourceTable.Column column : table.columns()) {
      Integer number = numbers.get(column.name());
      numbered.add(
          new SourceTable.Column(
              column.name(), number == null ? ++last : number, column.generation()));
    }
    List<String> everyName = earlier.columnNames();
    List<Lineage.Column> hidden =
        earlier.live().stream()
            .filter(column -> !explained.contains(column.name()))
            .filter(column -> rules.withholds(column, everyName))
            .toList();
    List<String> kept =
        before.stream().filter(name -> now.contains(name) && !explained.contains(name)).toList();
    List<Lineage.Column> known = new ArrayList<>(earlier.columns());
    for (SourceTable.Column added : numbered) {
      List<Lineage.Column> missing =
          hidden.stream().filter(column -> !now.contains(column.name())).toList();
      if (!before.contains(added.name()) && !missing.isEmpty()) {
        known.add(heir(added, missing, earlier, rules));
      }
    }
    List<Lineage.Doubt> doubts = new ArrayList<>();
    for (Lineage.Column column : hidden) {
      Set<String> place = place(column.name(), before, kept);
      boolean stays =
          now.stream()
              .filter(
                  name ->
                      now.contains(column.name())
                          ? name.equals(column.name())
                          : !before.contains(name))
              .anyMatch(name -> place(name, now, kept).equals(place));
      // One that was only held as new is a doubt for no other.
      if (!stays && !column.held()) {
        doubts.add(lost(column, now));
      }
    }
    if (earlier.doubts() == null) {
      pausedByVersion1(earlier, rules).forEach(column -> doubts.add(lost(column, now)));
    }
    return new NameMatch(numbered, known, doubts);
  }

  /** A new name may be that of a hidden column which is missing, so it takes that one's rules. */
  private static Lineage.Column heir(
      SourceTable.Column added,
      List<Lineage.Column> missing,
      Lineage.Table earlier,
      TableRules rules) {
    Lineage.Column heir =
        new Lineage.Column(
            added.number(),
            List.of(added.name()),
            missing.stream().anyMatch(Lineage.Column::held),
            true,
            List.of());
    for (Lineage.Column column : earlier.columns()) {
      heir = column.name().equals(added.name()) ? heir.alias(column) : heir;
    }
    for (Lineage.Column column : missing) {
      heir = heir.alias(column);
      if (!rules.lists(column.names(), earlier.columnNames())) {
        heir = heir.doubt(Origins.renamed(column.name(), added.name()));
      }
    }
    return heir;
  }

  /** Those of the kept columns that come before one. */
  private static Set<String> place(String name, List<String> order, List<String> kept) {
    return Set.copyOf(
        IntStream.range(0, order.indexOf(name))
            .mapToObj(order::get)
            .filter(kept::contains)
            .toList());
  }

  private static Lineage.Doubt lost(Lineage.Column column, List<String> now) {
    return Lineage.Doubt.of(
        "lost " + column.number() + " " + LocalFiles.digest(now.toString()),
        "it may have the values of its hidden "
            + Exposures.column(column.name())
            + " under another name, since that column "
            + (now.contains(column.name()) ? "has moved" : "is gone"));
  }

  /** That version stored no doubt, and paused a table while a rule named such a column. */
  private static List<Lineage.Column> pausedByVersion1(Lineage.Table table, TableRules rules) {
    TableRules byName =
        new TableRules(
            rules.all(),
            rules.entries().stream().filter(entry -> entry.pattern().isName()).toList());
    return table.columns().stream()
        .filter(column -> byName.masks(List.of(column.name())))
        .filter(
            column -> table.live().stream().noneMatch(heir -> heir.names().contains(column.name())))
        .toList();
  }
}
