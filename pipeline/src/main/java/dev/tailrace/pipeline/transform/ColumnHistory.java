package dev.tailrace.pipeline.transform;

import static java.util.stream.Collectors.toMap;

import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.Fault;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Works out which names a table's columns have had, and which of them are held. */
final class ColumnHistory {
  private ColumnHistory() {}

  /**
   * The columns after a look at the catalog.
   *
   * @param own those that the table was last seen with
   * @param former those of another table that had its name before, of which only the names count
   * @param admitsAll whether to take every column as accepted
   */
  static List<Lineage.Column> after(
      SourceTable table,
      List<Lineage.Column> own,
      List<Lineage.Column> former,
      boolean admitsAll,
      TableRules rules) {
    if (table.numbers().isEmpty() && !table.columns().isEmpty()) {
      return byName(table, own, admitsAll, rules);
    }
    List<Lineage.Column> known = Stream.concat(own.stream(), former.stream()).toList();
    Map<Integer, Lineage.Column> columns = new TreeMap<>();
    // A dropped column stays held, since the log may still have its values.
    own.forEach(
        column ->
            columns.put(
                column.number(),
                new Lineage.Column(column.number(), column.names(), column.held(), false)));
    for (Lineage.Column column : former) {
      if (!table.columns().contains(column.name())) {
        int number = -1 - columns.size();
        columns.put(number, new Lineage.Column(number, column.names(), column.held(), false));
      }
    }
    Set<String> everyName = new HashSet<>(table.columns());
    known.forEach(column -> everyName.addAll(column.names()));
    for (int i = 0; i < table.columns().size(); i++) {
      String name = table.columns().get(i);
      int number = table.numbers().get(i);
      Lineage.Column same =
          own.stream().filter(column -> column.number() == number).findFirst().orElse(null);
      Lineage.Column old =
          former.isEmpty()
              ? same
              : former.stream()
                  .filter(column -> column.live() && column.name().equals(name))
                  .findFirst()
                  .orElse(same);
      // A column that takes the place of a dropped one takes its rules too.
      List<String> earlier =
          Stream.concat(
                  Stream.ofNullable(same),
                  (same == null ? known : former)
                      .stream()
                          .filter(
                              column ->
                                  column.name().equals(name)
                                      && (!former.isEmpty()
                                          || !table.numbers().contains(column.number()))))
              .flatMap(column -> column.names().stream())
              .distinct()
              .toList();
      List<String> names = Lineage.then(earlier, List.of(name));
      boolean held =
          rules.hasOnly()
              // A rename must not slip a hidden column into the list.
              ? rules.lists(names, everyName)
                  && old != null
                  && (old.held() || !rules.lists(earlier, everyName))
              : rules.holdsNewColumns()
                  && (old == null ? !known.isEmpty() : old.held())
                  && rules.of(names).isEmpty();
      columns.put(
          number,
          new Lineage.Column(
              number,
              names,
              held && !admitsAll && rules.of(names).stream().noneMatch(Rules.OfColumn::hides),
              true));
    }
    return List.copyOf(columns.values());
  }

  /**
   * For a source with no numbers, where a column keeps its number while it keeps its name. A new
   * name may be that of a hidden column which is missing, so it takes that column's rules.
   */
  private static List<Lineage.Column> byName(
      SourceTable table, List<Lineage.Column> own, boolean admitsAll, TableRules rules) {
    List<String> everyName = own.stream().flatMap(column -> column.names().stream()).toList();
    List<Lineage.Column> missing =
        own.stream()
            .filter(column -> column.live() && !table.columns().contains(column.name()))
            .filter(
                column ->
                    column.held()
                        || !rules.lists(column.names(), everyName)
                        || rules.of(column.names()).stream().anyMatch(Rules.OfColumn::hides))
            .toList();
    Map<String, Integer> live =
        own.stream()
            .filter(Lineage.Column::live)
            .collect(toMap(Lineage.Column::name, Lineage.Column::number, Math::max));
    List<Lineage.Column> known = new ArrayList<>(own);
    List<Integer> numbers = new ArrayList<>();
    int last = own.stream().mapToInt(Lineage.Column::number).max().orElse(0);
    for (String name : table.columns()) {
      Integer number = live.get(name);
      numbers.add(number == null ? ++last : number);
      if (number == null && !missing.isEmpty()) {
        known.add(
            new Lineage.Column(
                last,
                missing.stream().flatMap(column -> column.names().stream()).distinct().toList(),
                missing.stream().anyMatch(Lineage.Column::held),
                true));
      }
    }
    return after(
            new SourceTable(
                table.name(), table.id(), table.named(), table.columns(), numbers, List.of()),
            known,
            List.of(),
            admitsAll,
            rules)
        .stream()
        .sorted(Comparator.comparingInt(column -> numbers.indexOf(column.number())))
        .toList();
  }

  /**
   * The columns of a log's account of a table, which has no numbers. A name stands for every column
   * that is known to have had it, and one that none had is held where anything is hidden.
   *
   * @param sameTable whether the known numbers are this table's
   */
  static List<Lineage.Column> logged(
      List<String> logged, List<Lineage.Column> known, boolean sameTable, TableRules rules) {
    List<Lineage.Column> live = known.stream().filter(Lineage.Column::live).toList();
    if (sameTable && live.stream().map(Lineage.Column::name).toList().equals(logged)) {
      return live;
    }
    // A hidden column that this account lacks may be in it under the name of a dropped one.
    boolean hiddenIsMissing =
        live.stream()
            .anyMatch(
                column ->
                    Collections.disjoint(column.names(), logged)
                        && (column.held()
                            || !rules.lists(column.names(), logged)
                            || rules.of(column.names()).stream().anyMatch(Rules.OfColumn::hides)));
    List<Lineage.Column> columns = new ArrayList<>();
    int reached = 0;
    for (String name : logged) {
      List<Lineage.Column> candidates =
          known.stream().filter(column -> column.names().contains(name)).toList();
      int after = reached;
      reached =
          candidates.stream()
              .mapToInt(Lineage.Column::number)
              .filter(number -> number > after)
              .min()
              .orElse(after);
      // Out of its order, it is another column under this name.
      boolean doubtful = candidates.isEmpty() || (sameTable && reached == after);
      List<String> names =
          Lineage.then(
              candidates.stream().flatMap(column -> column.names().stream()).distinct().toList(),
              List.of(name));
      if (doubtful && !candidates.isEmpty() && rules.hides()) {
        throw new Fault.Unfit(
            "the log has its columns under each other's names, so the rules cannot tell which to hide.");
      }
      boolean withheld =
          candidates.stream()
              .anyMatch(
                  column ->
                      !rules.lists(column.names(), logged) || (hiddenIsMissing && !column.live()));
      columns.add(
          new Lineage.Column(
              0,
              names,
              withheld
                  || (doubtful
                      ? rules.hides() || rules.holdsNewColumns()
                      : candidates.stream().anyMatch(Lineage.Column::held)),
              true));
    }
    return columns;
  }
}
