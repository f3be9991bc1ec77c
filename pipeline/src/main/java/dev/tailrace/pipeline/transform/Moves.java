package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.TableId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Applies {@link Move}s to the lineage. A name that has once had hidden values keeps their rules,
 * so it does not matter whether the catalog was scanned before a move or after it.
 */
final class Moves {
  private final KnownTables known;
  private final Origins origins;
  private final boolean holdsNewTables;
  private final String cause;

  /**
   * @param cause tells this statement from every other
   */
  Moves(KnownTables known, Origins origins, boolean holdsNewTables, String cause) {
    this.known = known;
    this.origins = origins;
    this.holdsNewTables = holdsNewTables;
    this.cause = cause;
  }

  private Lineage.Table table(TableId name) {
    return Optional.ofNullable(known.byId(name.toString()))
        .orElse(Lineage.Table.named(name.toString(), name, holdsNewTables && known.sealed()));
  }

  /** Rows move at once, after any changes to columns. */
  void apply(List<Move> moves) {
    Map<Move.Rows, Lineage.Table> origin = new LinkedHashMap<>();
    for (Move move : moves) {
      if (move instanceof Move.Columns columns) {
        apply(columns);
      } else if (move instanceof Move.Rows rows) {
        origin.put(rows, table(rows.from()));
      }
    }
    origin.forEach(this::apply);
  }

  private void apply(Move.Rows move, Lineage.Table from) {
    Lineage.Table replaced = known.byId(move.to().toString());
    if (move.replaces() && from.held() && !from.absent() && replaced != null && !replaced.held()) {
      known.put(
          replaced.doubt(
              List.of(Lineage.Doubt.of(cause, "it is new, and has taken another's name"))),
          Set.of());
    }
    if (!origins.hides(from)) {
      return;
    }
    Lineage.Table to =
        Optional.ofNullable(known.byId(move.to().toString()))
            .orElse(Lineage.Table.named(move.to().toString(), move.to(), from.held()));
    to = origins.withRulesOf(to, from).doubt(from.allDoubts());
    if (to.columns().isEmpty()) {
      // Nothing is known of it, so it is that table under a new name.
      known.put(to.withColumns(from.columns()), Set.of());
      return;
    }
    TableRules theirs = origins.rulesOf(from);
    // One that is not in the last catalog scan may have been made since.
    for (String name : from.columns().stream().map(Lineage.Column::name).distinct().toList()) {
      Lineage.Column origin = column(from, name);
      to =
          flow(
              origin,
              theirs.withholds(origin, from.columnNames()),
              to,
              name,
              Origins.cameWith(from, cause));
    }
    known.put(to, Set.of());
  }

  private void apply(Move.Columns move) {
    Lineage.Table before = table(move.table());
    if (!origins.hides(before)) {
      return;
    }
    TableRules rules = origins.rulesOf(before);
    Lineage.Table table = before;
    for (String name : move.renamed().keySet()) {
      Lineage.Column origin =
          isUnseen(before, name) ? held(column(before, name)) : column(before, name);
      String later = requireNonNull(move.renamed().get(name));
      boolean withheld = rules.withholds(origin, before.columnNames());
      if (withheld || find(before, later).findAny().isEmpty()) {
        table =
            flow(
                origin,
                withheld,
                table,
                later,
                Lineage.Doubt.of(cause, Origins.renamed(name, later).why()));
      }
    }
    for (String name : move.computed().keySet()) {
      Lineage.Table now = table;
      Optional<String> input =
          requireNonNull(move.computed().get(name)).stream()
              .filter(word -> !word.equalsIgnoreCase(name))
              .filter(word -> find(now, word).findAny().isPresent() || rules.masks(List.of(word)))
              .filter(word -> rules.withholds(column(now, word), now.columnNames()))
              .findFirst();
      if (input.isPresent()) {
        table =
            change(
                table,
                name,
                column -> column.doubt(Origins.computedFrom(input.get(), cause, column.live())));
      }
    }
    if (!table.equals(before)) {
      known.put(origins.answered(table), Set.of());
    }
  }

  private Lineage.Table flow(
      Lineage.Column origin,
      boolean withheld,
      Lineage.Table table,
      String name,
      Lineage.Doubt otherwise) {
    return change(table, name, column -> origins.flow(origin, withheld, column, table, otherwise));
  }

  /** Column names match in any letter case. */
  private static Stream<Lineage.Column> find(Lineage.Table table, String name) {
    return table.columns().stream().filter(column -> column.name().equalsIgnoreCase(name));
  }

  /** All that has been under a name. */
  private static Lineage.Column column(Lineage.Table table, String name) {
    boolean held = find(table, name).anyMatch(column -> column.live() && column.held());
    return find(table, name)
        .reduce(new Lineage.Column(0, List.of(name), held, true, List.of()), Lineage.Column::alias);
  }

  /** Whether a column would be held as new, had a catalog scan found it. */
  private boolean isUnseen(Lineage.Table table, String name) {
    TableRules rules = origins.rulesOf(table);
    return !table.live().isEmpty()
        && find(table, name).noneMatch(Lineage.Column::live)
        && rules.holdsNewColumns()
        && !rules.hasOnly()
        && rules.of(column(table, name).names()).isEmpty();
  }

  private static Lineage.Column held(Lineage.Column column) {
    return new Lineage.Column(0, column.names(), true, true, column.doubts());
  }

  /** Changes the column of a name, or a dropped one in its stead until a scan finds it. */
  private static Lineage.Table change(
      Lineage.Table table, String name, UnaryOperator<Lineage.Column> change) {
    List<Lineage.Column> columns = new ArrayList<>(table.columns());
    if (columns.stream().noneMatch(column -> column.name().equals(name))) {
      int last = columns.stream().mapToInt(Lineage.Column::number).max().orElse(0);
      columns.add(0, new Lineage.Column(last + 1, List.of(name), true, false, List.of()));
    }
    return table
        .withColumns(columns)
        .mapColumns(column -> column.name().equalsIgnoreCase(name) ? change.apply(column) : column);
  }
}
