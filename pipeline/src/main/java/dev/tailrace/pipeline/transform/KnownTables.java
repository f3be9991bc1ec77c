package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The {@link Lineage} in memory, by id and by name. The {@link Planner} guards it. */
final class KnownTables {
  // A table that has lost its name to another may still be at the source, under a name that is not
  // selected.
  private static final int REPLACED_KEPT = 16;

  private final Map<String, Lineage.Table> tables = new LinkedHashMap<>();
  private final Map<TableId, String> latestByName = new HashMap<>();
  private final Set<String> partitioned = new TreeSet<>();
  private boolean sealed;
  private @Nullable String logPosition;
  private long revision;

  Lineage.@Nullable Table byId(String id) {
    return tables.get(id);
  }

  /** The table that had this name last. */
  Lineage.@Nullable Table byName(TableId name) {
    return tables.get(latestByName.get(name));
  }

  List<Lineage.Table> all() {
    return List.copyOf(tables.values());
  }

  /** Those that the last catalog scan found. */
  Stream<Lineage.Table> present() {
    return tables.values().stream().filter(table -> isLatest(table) && !table.absent());
  }

  Stream<Lineage.Table> partitioned() {
    return partitioned.stream()
        .flatMap(id -> Stream.ofNullable(tables.get(id)))
        .filter(table -> table.partitions() != null);
  }

  static boolean has(Lineage.Table table, String partition) {
    return table.partitions() != null && table.partitions().containsKey(partition);
  }

  /** The tables that had a partition, each with the numbers that its columns have in that one. */
  List<Lineage.Table> parentsOf(String id) {
    return partitioned().filter(parent -> has(parent, id)).map(parent -> asIn(parent, id)).toList();
  }

  private static Lineage.Table asIn(Lineage.Table parent, String id) {
    Lineage.Partition partition =
        Objects.requireNonNull(Objects.requireNonNull(parent.partitions()).get(id));
    List<Lineage.Column> columns = new ArrayList<>();
    for (Lineage.Column column : parent.columns()) {
      Integer other = partition.numbers().get(column.number());
      boolean shared =
          other != null
              || (column.number() > 0
                  && column.number() <= partition.last()
                  && !partition.numbers().containsValue(column.number()));
      columns.add(
          shared
              ? column.numbered(other == null ? column.number() : other)
              : column.dropped().numbered(-1 - columns.size()));
    }
    return parent.withColumns(columns);
  }

  /** What was last known of the rows of a table or a partition. */
  List<Lineage.Table> accountsOf(String id) {
    List<Lineage.Table> parents = parentsOf(id);
    return parents.isEmpty() ? Stream.ofNullable(tables.get(id)).toList() : parents;
  }

  /** A table that has its last name now, and has taken over what was known of its partitions. */
  void put(Lineage.Table table, Set<String> partitions) {
    List<String> ids = Lineage.then(List.copyOf(partitions), List.of(table.id()));
    forgetPartitions(
        other -> !other.id().equals(table.id()) && ids.stream().anyMatch(id -> has(other, id)),
        ids::contains);
    // Of the tables that have had a name, the one that has it now comes last.
    if (!table.id().equals(latestByName.put(table.name(), table.id()))) {
      tables.remove(table.id());
    }
    store(table);
  }

  private void store(Lineage.Table table) {
    if (table.partitions() != null) {
      partitioned.add(table.id());
    }
    if (!table.equals(tables.put(table.id(), table))) {
      revision++;
    }
  }

  void update(Predicate<Lineage.Table> chosen, UnaryOperator<Lineage.Table> change) {
    all().stream().filter(chosen).map(change).forEach(this::store);
  }

  void remove(String id) {
    revision += tables.remove(id) == null ? 0 : 1;
  }

  void forgetPartitions(Predicate<Lineage.Table> parents, Predicate<String> gone) {
    for (Lineage.Table parent : partitioned().filter(parents).toList()) {
      Map<String, Lineage.Partition> partitions = Objects.requireNonNull(parent.partitions());
      if (partitions.keySet().stream().anyMatch(gone)) {
        Map<String, Lineage.Partition> kept = new TreeMap<>(partitions);
        kept.keySet().removeIf(gone);
        store(parent.withPartitions(kept));
      }
    }
  }

  boolean sealed() {
    return sealed;
  }

  /** After a scan of all tables: what is of no more use is forgotten. */
  void scanned(Set<TableId> present, boolean seals) {
    Map<TableId, Long> later =
        tables.values().stream()
            .collect(
                Collectors.groupingBy(Lineage.Table::name, HashMap::new, Collectors.counting()));
    for (Lineage.Table table : all()) {
      long replacements = later.merge(table.name(), -1L, Long::sum);
      boolean absent = !isLatest(table) || !present.contains(table.name());
      if (absent && (!tellsOfValues(table) || replacements > REPLACED_KEPT)) {
        remove(table.id());
      } else if (absent != table.absent()) {
        store(table.withAbsent(absent));
      }
    }
    latestByName.values().retainAll(tables.keySet());
    partitioned.retainAll(tables.keySet());
    revision += sealed == seals ? 0 : 1;
    sealed = seals;
  }

  /** Whether it says more than would be found again if the table came back. */
  private static boolean tellsOfValues(Lineage.Table table) {
    boolean moved =
        table.names().size() > 1
            || table.columns().stream()
                .anyMatch(column -> column.names().size() > 1 || !column.doubts().isEmpty());
    return !table.allDoubts().isEmpty() || (!table.columns().isEmpty() && (moved || !table.held()));
  }

  private boolean isLatest(Lineage.Table table) {
    return table.id().equals(latestByName.get(table.name()));
  }

  @Nullable String logPosition() {
    return logPosition;
  }

  /** It is stored with the next record, and calls for one of its own only if it is {@code due}. */
  void logPosition(@Nullable String position, boolean due) {
    logPosition = position;
    revision += due ? 1 : 0;
  }

  /** Takes in a stored account. */
  void restore(Lineage stored) {
    sealed |= stored.sealed();
    String position = stored.logPosition();
    if (position != null && (logPosition == null || logPosition.compareTo(position) < 0)) {
      logPosition = position;
    }
    for (Lineage.Table table : stored.tables()) {
      Lineage.Table ours = tables.get(table.id());
      store(ours == null ? table : ours.merge(table, false));
    }
    List<Lineage.Table> latestFirst = new ArrayList<>(stored.tables());
    Collections.reverse(latestFirst);
    latestFirst.forEach(table -> latestByName.putIfAbsent(table.name(), table.id()));
    latestFirst.forEach(
        table -> table.names().forEach(name -> latestByName.putIfAbsent(name, table.id())));
    revision++;
  }

  Lineage lineage() {
    return new Lineage(sealed, all(), logPosition, null);
  }

  /** Changes whenever the lineage does. */
  long revision() {
    return revision;
  }
}
