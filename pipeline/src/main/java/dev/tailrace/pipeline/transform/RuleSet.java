package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Nearest;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.CatalogScan;
import dev.tailrace.pipeline.contract.Shape;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The rules of one sink, or those that all share, and the lineage that follows from them. The
 * {@link Planner} guards it.
 */
final class RuleSet {
  private record Planned(SourceTable table, long revision, TablePlan plan) {}

  final Rules rules;
  final KnownTables known = new KnownTables();
  // Most catalog scans find every table as it was.
  private final Map<TableId, Planned> planned = new HashMap<>();
  // See NameMatch. If they are lost, the table is only held.
  private final Map<TableId, Set<String>> explained = new HashMap<>();
  private List<Lineage.Doubt> missed = List.of();

  RuleSet(Rules rules) {
    this.rules = rules;
  }

  boolean hasRules() {
    return rules.guards() || !rules.entries().isEmpty();
  }

  TablePlan plan(SourceTable table, String defaultSchema) {
    if (!hasRules()) {
      known.remove(table.id());
      return new TablePlan(table.name(), null, new TableRules(rules, List.of()), List.of(), false);
    }
    Planned last = planned.get(table.name());
    if (last == null || last.revision() != known.revision() || !last.table().equals(table)) {
      long revision = known.revision();
      last = new Planned(table, revision, trace(table, new Origins(rules, known, defaultSchema)));
      planned.put(table.name(), last);
    }
    return last.plan();
  }

  Optional<TablePlan> lastPlan(TableId table) {
    return Optional.ofNullable(planned.get(table)).map(Planned::plan);
  }

  private TablePlan trace(SourceTable source, Origins origins) {
    Set<String> names = explained.getOrDefault(source.name(), new HashSet<>());
    Lineage.Table traced = origins.trace(source, names).doubt(missed);
    traced.columns().stream()
        .filter(column -> !column.live() && !source.columnNames().contains(column.name()))
        .filter(column -> wasLive(source.id(), column))
        .forEach(column -> names.remove(column.name()));
    Lineage.Table table = rules.guards() ? traced : traced.withoutDoubts();
    TableRules own = origins.rulesOf(table);
    boolean needsColumns =
        own.needsColumns()
            || table.columns().stream().anyMatch(column -> !column.doubts().isEmpty());
    table = needsColumns ? table : table.withColumns(List.of());
    if (needsColumns || knowsEveryTable()) {
      known.put(
          table,
          Stream.ofNullable(source.partitions())
              .flatMap(List::stream)
              .map(SourceTable.Partition::id)
              .collect(Collectors.toSet()));
    } else {
      known.remove(table.id());
    }
    return new TablePlan(source.name(), table.hold(), own, table.columns(), false);
  }

  private boolean wasLive(String id, Lineage.Column column) {
    return Stream.ofNullable(known.byId(id))
        .flatMap(table -> table.live().stream())
        .anyMatch(old -> old.number() == column.number());
  }

  /** It must, to tell which are new. */
  private boolean knowsEveryTable() {
    return rules.holdsNewTables() || rules.hides();
  }

  TablePlan planLogged(SourceTable table, List<SourceTable> partitions, String defaultSchema) {
    Origins origins = new Origins(rules, known, defaultSchema);
    Lineage.Table logged = origins.logged(table, partitions);
    return new TablePlan(
        table.name(),
        logged.hold(),
        origins.rulesOf(logged),
        hasRules() ? logged.columns() : List.of(),
        true);
  }

  void follow(List<Move> moves, String cause, String defaultSchema) {
    Moves applied =
        new Moves(known, new Origins(rules, known, defaultSchema), rules.holdsNewTables(), cause);
    applied.apply(moves);
    for (Move move : moves) {
      if (move instanceof Move.Rows rows) {
        explained.remove(rows.to());
      } else if (move instanceof Move.Columns columns && known.byName(columns.table()) != null) {
        Set<String> names =
            explained.computeIfAbsent(
                columns.table(), table -> new TreeSet<>(String.CASE_INSENSITIVE_ORDER));
        Stream.of(columns.touched(), columns.renamed().keySet(), columns.renamed().values())
            .flatMap(Collection::stream)
            .forEach(names::add);
      }
    }
  }

  void missed(String cause) {
    if (rules.hides() && known.sealed()) {
      missed =
          List.of(
              Lineage.Doubt.of(
                  cause,
                  "it may have taken in hidden values by a rename, and the part of the log that would tell is purged or cannot be read"));
      known.update(table -> !table.absent(), table -> table.doubt(missed));
      planned.clear();
    }
  }

  Set<String> forgettable() {
    return Stream.concat(
            known
                .partitioned()
                .flatMap(table -> requireNonNull(table.partitions()).keySet().stream()),
            known.all().stream().filter(RuleSet::isForgettable).map(Lineage.Table::id))
        .collect(Collectors.toSet());
  }

  private static boolean isForgettable(Lineage.Table table) {
    return table.absent() && table.held();
  }

  void forget(Set<String> dropped) {
    known.forgetPartitions(table -> true, dropped::contains);
    dropped.stream()
        .filter(
            id -> Optional.ofNullable(known.byId(id)).filter(RuleSet::isForgettable).isPresent())
        .forEach(known::remove);
  }

  void scanned(CatalogScan scan) {
    Set<TableId> present = scan.tables();
    present.addAll(scan.held().keySet());
    known.scanned(present, knowsEveryTable());
    missed = List.of();
    if (!rules.guards()) {
      known.logPosition(null, false);
    }
    planned.keySet().retainAll(present);
    explained.keySet().retainAll(present);
  }

  /**
   * @param sink whose own entries it checks; null for the shared ones
   */
  List<String> unmatched(@Nullable String sink, Collection<TableId> present, String defaultSchema) {
    List<String> messages = new ArrayList<>();
    for (Rules.OfTables entry : sink == null ? rules.tables() : rules.own()) {
      List<String> names =
          known.all().stream()
              .filter(
                  table ->
                      TableRules.matches(entry, table.names(), defaultSchema)
                          || TableRules.matches(
                              entry,
                              TableRules.merged(rules, table.names(), defaultSchema),
                              defaultSchema))
              .flatMap(table -> table.columnNames().stream())
              .distinct()
              .toList();
      if (names.isEmpty()) {
        messages.add(
            "tables: among those that the source selects: " + entry.pattern().noMatch(present));
        continue;
      }
      Stream.of(
              entry.columns().keySet(),
              entry.where().keySet(),
              Objects.requireNonNullElse(entry.only(), List.<String>of()))
          .flatMap(Collection::stream)
          .filter(typed -> names.stream().noneMatch(typed::equalsIgnoreCase))
          .forEach(
              typed ->
                  messages.add(
                      "tables."
                          + entry.pattern()
                          + (sink == null ? "" : ".sinks." + sink)
                          + ": there is no column '"
                          + typed
                          + "', and Tailrace has never seen one."
                          + Nearest.hint(typed, names)));
    }
    return messages;
  }

  List<String> wouldHide(Shape stored, String defaultSchema) {
    TableRules own = TableRules.of(rules, List.of(stored.table()), defaultSchema);
    List<String> names = stored.input().columns().stream().map(ColumnSpec::name).toList();
    return IntStream.range(0, names.size())
        .filter(stored::shows)
        .mapToObj(names::get)
        .filter(name -> own.hides(List.of(name), names))
        .map(Exposures::column)
        .toList();
  }

  List<String> wouldNotHash(Shape stored, String defaultSchema) {
    TableRules own = TableRules.of(rules, List.of(stored.table()), defaultSchema);
    List<String> names = stored.input().names();
    return stored.outputs().stream()
        .filter(output -> output.mask() == Rules.Mask.HASH)
        .map(output -> names.get(output.column()))
        .filter(
            name ->
                !new Masks(rules.secret())
                        .digest("mask_secret")
                        .equals(requireNonNull(stored.mapping()).secret())
                    || !own.lists(List.of(name), names)
                    || own.of(List.of(name)).stream()
                        .anyMatch(
                            rule ->
                                rule.hides() && (rule.drop() || rule.mask() != Rules.Mask.HASH)))
        .map(name -> "hashes of " + Exposures.column(name))
        .toList();
  }

  /** Each says nothing of its sinks. */
  List<Held> held() {
    List<Held> held = new ArrayList<>();
    for (Lineage.Table table : known.present().toList()) {
      String why = table.hold();
      if (why != null) {
        held.add(new Held(table.name(), null, why, List.of()));
      }
      for (Lineage.Column column : why == null ? table.live() : List.<Lineage.Column>of()) {
        Optional.ofNullable(column.hold())
            .ifPresent(own -> held.add(new Held(table.name(), column.name(), own, List.of())));
      }
    }
    return held;
  }

  void accept(Held held) {
    Lineage.Table chosen = known.byName(held.table());
    known.update(
        table -> table.equals(chosen),
        table ->
            held.column() == null
                ? table.accepted()
                : table.mapColumns(
                    column ->
                        (column.live() && column.name().equals(held.column()))
                            ? column.accepted()
                            : column));
  }
}
