package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Nearest;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Survey;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Binds the rules to the tables that a source finds, and keeps their {@link Lineage}. Any thread
 * may use it.
 */
public final class Planner {
  /**
   * Something that waits to be accepted.
   *
   * @param column null for the whole table
   */
  public record Held(TableId table, @Nullable String column) {}

  // A table that has lost its name to another may still be at the source, under a name that is not
  // selected.
  private static final int REPLACED_KEPT = 16;

  private final Rules rules;
  private final String rulesDigest;
  private final Consumer<Lineage> keeper;
  private final Map<String, Lineage.Table> tables = new LinkedHashMap<>();
  private final Map<TableId, String> latestByName = new HashMap<>();
  private boolean sealed;
  private boolean restored;
  private long revision;
  private long keptRevision = -1;

  /** The keeper is given the lineage whenever a look at all tables, or the user, has changed it. */
  public Planner(Rules rules, Consumer<Lineage> keeper) {
    this.rules = rules;
    this.keeper = keeper;
    this.rulesDigest = new Masks(rules.secret()).digest(rules.tables().toString());
  }

  /** For a table as the catalog has it. */
  public synchronized TablePlan plan(SourceTable table, String defaultSchema) {
    Lineage.Table same = tables.get(table.id());
    Lineage.Table former =
        Optional.ofNullable(tables.get(latestByName.get(table.name())))
            .filter(other -> !other.id().equals(table.id()))
            .orElse(null);
    Lineage.Table known = same != null ? same : former;
    // A table that takes another's name takes its rules too.
    List<TableId> inherited =
        former == null
            ? List.of()
            : former.names().subList(0, former.names().indexOf(table.name()) + 1);
    List<TableId> earlier = Lineage.then(inherited, same == null ? List.of() : same.names());
    List<Lineage.Column> formerColumns =
        new ArrayList<>(former == null ? List.of() : former.columns());
    // So does one that takes in the rows of a table with hidden columns.
    for (String id : table.parts()) {
      Lineage.Table part = tables.get(id);
      if (part != null
          && !earlier.contains(part.name())
          && TableRules.of(rules, part.names(), defaultSchema).hides()) {
        earlier = Lineage.then(part.names(), earlier);
        formerColumns.addAll(part.columns());
      }
    }
    List<TableId> names = Lineage.then(earlier, List.of(table.name()));
    TableRules own = TableRules.of(rules, names, defaultSchema);
    boolean held =
        rules.holdsNewTables()
            && !table.named()
            && !own.namesTheTable()
            && (known == null ? sealed : known.held());
    List<Lineage.Column> columns =
        own.needsColumns()
            ? ColumnHistory.after(
                table, same == null ? List.of() : same.columns(), formerColumns, held, own)
            : List.of();
    if (own.needsColumns() || rules.holdsNewTables()) {
      put(new Lineage.Table(table.id(), names, held, columns));
    } else if (tables.remove(table.id()) != null) {
      revision++;
    }
    return new TablePlan(table.name(), held, own, columns, false);
  }

  /**
   * For a table as the log had it at some time, under a name that the catalog may no longer have.
   *
   * @throws Fault.Unfit if the rules cannot be applied safely
   */
  public synchronized TablePlan planLogged(
      TableId name, String id, List<String> columns, String defaultSchema) {
    Lineage.Table same = tables.get(id);
    Lineage.Table known = same != null ? same : tables.get(latestByName.get(name));
    TableRules own =
        TableRules.of(
            rules,
            Lineage.then(known == null ? List.of() : known.names(), List.of(name)),
            defaultSchema);
    List<Lineage.Column> earlier = known == null ? List.of() : known.columns();
    List<Lineage.Column> logged =
        new ArrayList<>(
            own.needsColumns()
                ? ColumnHistory.logged(columns, earlier, same != null, own)
                : List.of());
    // A filter on a column that this account lacks must fail, and not pass every row.
    earlier.forEach(
        column -> logged.add(new Lineage.Column(column.number(), column.names(), false, false)));
    return new TablePlan(name, known != null && known.held(), own, logged, true);
  }

  private void put(Lineage.Table table) {
    // Of the tables that have had a name, the one that has it now comes last.
    if (!table.id().equals(latestByName.put(table.name(), table.id()))) {
      tables.remove(table.id());
    }
    if (!table.equals(tables.put(table.id(), table))) {
      revision++;
    }
  }

  /**
   * After a look at all tables: those that come later are new, and what is of no more use is
   * forgotten.
   */
  public synchronized void surveyed(Survey survey) {
    Set<TableId> present = survey.tables();
    present.addAll(survey.held());
    Map<TableId, Long> later =
        tables.values().stream()
            .collect(
                Collectors.groupingBy(Lineage.Table::name, HashMap::new, Collectors.counting()));
    boolean changed =
        tables
            .values()
            .removeIf(
                table -> {
                  long replacements = later.merge(table.name(), -1L, Long::sum);
                  return (!isLatest(table) || !present.contains(table.name()))
                      && (table.held()
                          || table.columns().isEmpty()
                          || replacements > REPLACED_KEPT);
                });
    latestByName.values().retainAll(tables.keySet());
    revision += (changed || sealed != rules.holdsNewTables()) ? 1 : 0;
    sealed = rules.holdsNewTables();
    keep();
  }

  private boolean isLatest(Lineage.Table table) {
    return table.id().equals(latestByName.get(table.name()));
  }

  private void keep() {
    if (keptRevision != revision) {
      keeper.accept(new Lineage(sealed, List.copyOf(tables.values())));
      keptRevision = revision;
    }
  }

  /** One message for each rule that has never matched a column. */
  public synchronized List<String> unmatched(Collection<TableId> present, String defaultSchema) {
    List<String> messages = new ArrayList<>();
    for (Rules.OfTables entry : rules.tables()) {
      List<String> names =
          tables.values().stream()
              .filter(table -> TableRules.matches(entry, table.names(), defaultSchema))
              .flatMap(table -> table.columns().stream())
              .flatMap(column -> column.names().stream())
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
                          + ": there is no column '"
                          + typed
                          + "', and Tailrace has never seen one."
                          + Nearest.hint(typed, names)));
    }
    return messages;
  }

  /**
   * The columns that a table which is no longer followed has in the clear, and that the rules would
   * hide.
   */
  public List<String> wouldHide(Shape stored, String defaultSchema) {
    TableRules own = TableRules.of(rules, List.of(stored.table()), defaultSchema);
    List<String> names = stored.input().columns().stream().map(ColumnSpec::name).toList();
    return IntStream.range(0, names.size())
        .filter(stored::shows)
        .mapToObj(names::get)
        .filter(
            name ->
                !own.lists(List.of(name), names)
                    || own.of(List.of(name)).stream().anyMatch(Rules.OfColumn::hides))
        .map(Exposures::column)
        .toList();
  }

  /** The same for those that it has as hashes, which the rules would not give. */
  public List<String> wouldNotHash(Shape stored, String defaultSchema) {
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

  public synchronized List<Held> held() {
    return tables.values().stream()
        .filter(this::isLatest)
        .sorted(Comparator.comparing(Lineage.Table::name))
        .flatMap(
            table ->
                table.held()
                    ? Stream.of(new Held(table.name(), null))
                    : table.columns().stream()
                        .filter(column -> column.held() && column.live())
                        .map(column -> new Held(table.name(), column.name())))
        .toList();
  }

  public synchronized void accept(Held held) {
    for (Lineage.Table table : List.copyOf(tables.values())) {
      if (table.name().equals(held.table()) && isLatest(table)) {
        tables.put(
            table.id(),
            new Lineage.Table(
                table.id(),
                table.names(),
                table.held() && held.column() != null,
                table.columns().stream()
                    .map(
                        column ->
                            (column.live() && column.name().equals(held.column()))
                                ? column.accepted()
                                : column)
                    .toList()));
        revision++;
      }
    }
    keep();
  }

  /** Takes in what a sink or the keeper has stored. */
  public synchronized void restore(Lineage stored) {
    restored = true;
    sealed |= stored.sealed();
    for (Lineage.Table table : stored.tables()) {
      Lineage.Table ours = tables.get(table.id());
      tables.put(table.id(), ours == null ? table : ours.merge(table));
    }
    List<Lineage.Table> latestFirst = new ArrayList<>(stored.tables());
    Collections.reverse(latestFirst);
    latestFirst.forEach(table -> latestByName.putIfAbsent(table.name(), table.id()));
    latestFirst.forEach(
        table -> table.names().forEach(name -> latestByName.putIfAbsent(name, table.id())));
    revision++;
  }

  /** Differs if the rules for tables do, and shows nothing of them. */
  public String rulesDigest() {
    return rulesDigest;
  }

  public boolean guards() {
    return rules.guards();
  }

  /**
   * Whether a plan made now could let out what an earlier run kept back, because no sink has told
   * of that run.
   */
  public synchronized boolean needsLineage() {
    return rules.guards() && !restored;
  }

  /** What to store, or null if there is nothing. */
  public synchronized @Nullable Lineage lineage() {
    return (tables.isEmpty() && !sealed) ? null : new Lineage(sealed, List.copyOf(tables.values()));
  }

  /** Changes whenever the lineage does. */
  public synchronized long revision() {
    return revision;
  }

  /** For one thread. The shape must come from a plan of this planner, or equal one that does. */
  public Transform transform(Shape shape) {
    return new Transform(shape, rules);
  }
}
