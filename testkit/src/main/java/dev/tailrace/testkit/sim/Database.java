package dev.tailrace.testkit.sim;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.testkit.RandomTable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The source's side of the world, which outlives the daemon: tables, their whole history, and one
 * slot.
 */
final class Database {
  record Logged(TableId table, RandomTable.Change change) {}

  record Version(Shape shape, List<List<@Nullable Object>> rows) {}

  /** A commit, and every table after it. */
  record Transaction(List<Logged> changes, Map<TableId, Version> tables) {}

  private final Random random;
  private final Map<TableId, RandomTable> tables = new TreeMap<>();
  private final Map<TableId, Integer> rewrites = new HashMap<>();
  private final List<Transaction> history = new ArrayList<>();

  /** The slot's position, or -1 for no slot. */
  long confirmed = -1;

  /** The tables for which the user has given up changes, by asking for a new copy. */
  final Set<TableId> resynced = new HashSet<>();

  Database(Random random) {
    this.random = random;
    addTable();
    addTable();
  }

  long now() {
    return history.size() - 1L;
  }

  Transaction at(long tick) {
    return history.get((int) tick);
  }

  Map<TableId, Version> current() {
    return at(now()).tables();
  }

  void addTable() {
    tables.put(
        new TableId("public", "t" + tables.size()), new RandomTable(random, 8, tables.size() != 1));
    commit(List.of());
  }

  void transact() {
    List<Logged> changes = new ArrayList<>();
    for (int i = random.nextInt(8); i > 0; i--) {
      TableId id = anyTable();
      RandomTable table = requireNonNull(tables.get(id));
      changes.add(new Logged(id, random.nextInt(60) == 0 ? table.truncate() : table.change()));
    }
    commit(changes);
  }

  /** One transaction of many changes to one table. */
  void transact(TableId id, int changes) {
    commit(
        Stream.generate(requireNonNull(tables.get(id))::change)
            .limit(changes)
            .map(change -> new Logged(id, change))
            .toList());
  }

  /** Gives a snapshot a position of its own. */
  long mark() {
    commit(List.of());
    return now();
  }

  void rewriteTable() {
    TableId id = anyTable();
    requireNonNull(tables.get(id)).rewrite();
    rewrites.merge(id, 1, Integer::sum);
    commit(List.of());
  }

  TableId anyTable() {
    return List.copyOf(tables.keySet()).get(random.nextInt(tables.size()));
  }

  private void commit(List<Logged> changes) {
    Map<TableId, Version> versions = new TreeMap<>();
    tables.forEach(
        (id, table) ->
            versions.put(
                id,
                new Version(
                    Shape.of(id, table.schema(), "rewritten " + rewrites.getOrDefault(id, 0)),
                    table.rows())));
    history.add(new Transaction(changes, versions));
  }
}
