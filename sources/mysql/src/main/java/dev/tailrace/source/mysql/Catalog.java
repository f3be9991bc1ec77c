package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.CatalogScan;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.store.LocalFiles;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.pipeline.transform.NamedTables;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Turns the config's patterns and the catalog into shapes and refusals. Any thread may use it. */
final class Catalog {
  // For what the log does not show, such as a grant. A reading takes longer with each table.
  private static final Duration FRESH = Duration.ofSeconds(10);
  private static final int MANY_TABLES = 1000;
  private static final Duration FRESH_WITH_MANY = Duration.ofMinutes(1);

  // How pt-online-schema-change and gh-ost name the tables that they make for another.
  private static final Pattern SCRATCH =
      Pattern.compile("_+(.+?)(?:_\\d{14})?_(?:new|old|gho|ghc|ghk|del)");

  final CellReaders cells;
  private final Sessions sessions;
  private final CatalogReader reader;
  private final MoveWatch moves;
  private final NamedTables named;

  // The monitor keeps readings in order, so that the rules never see an older one after a newer.
  private Map<TableId, CatalogTable> known = Map.of();
  private @Nullable Reading last;
  private long basis;
  private long readAt;
  private @Nullable Position lastStatement;
  private volatile boolean forgotten = true;

  Catalog(CatalogReader reader, MoveWatch moves) {
    this.reader = reader;
    this.sessions = reader.sessions();
    this.named = reader.named();
    this.cells = reader.cells();
    this.moves = moves;
  }

  /**
   * Reading it is slow, and the log tells of every change, so it is kept until then, or while it is
   * fresh.
   */
  void forget() {
    forgotten = true;
  }

  CatalogScan scan() {
    return reading().scan();
  }

  /** A catalog scan, and all tables as they were then. */
  record Reading(CatalogScan scan, Map<TableId, CatalogTable> tables) {}

  /**
   * The same one for as long as a new one would be equal. Rules that hide values are applied anew
   * each time.
   */
  @SuppressWarnings("ReferenceEquality")
  synchronized Reading reading() {
    boolean old =
        forgotten
            || !Objects.equals(lastStatement, moves.lastStatement())
            || System.nanoTime() - readAt
                > (known.size() > MANY_TABLES ? FRESH_WITH_MANY : FRESH).toNanos();
    Map<TableId, CatalogTable> tables = old ? readAll() : known;
    long basisNow = named.basis();
    if (last == null || last.tables() != tables || basisNow != basis || named.guards()) {
      last = scan(tables);
      basis = basisNow;
    }
    return last;
  }

  /** The same for one who is about to read rows, and not just to follow the log. */
  Reading readingForRows() {
    // The long part of the binlog is read before the monitor is taken.
    moves.catchUp();
    synchronized (this) {
      Map<TableId, CatalogTable> tables = readAll();
      moves.catchUp();
      return scan(tables);
    }
  }

  private Map<TableId, CatalogTable> readAll() {
    forgotten = false;
    try {
      Map<TableId, CatalogTable> tables =
          sessions.with(session -> reader.confirm(session, reader.read(session, null), known));
      Map<TableId, List<String>> names = new TreeMap<>();
      tables.forEach((id, table) -> names.put(id, table.names()));
      moves.catalogRead(names);
      known = tables;
      lastStatement = moves.lastStatement();
      readAt = System.nanoTime();
      return tables;
    } catch (RuntimeException e) {
      forgotten = true;
      throw e;
    }
  }

  private Reading scan(Map<TableId, CatalogTable> tables) {
    CatalogScan scan = CatalogScan.empty();
    for (TableId id : named.select(tables.keySet(), scan)) {
      if (!isScratch(id, tables) || named.insistsOn(id)) {
        add(id, tables, scan);
      }
    }
    return new Reading(scan, tables);
  }

  /** The table that it is for has another name for an instant, while the two are swapped. */
  private static boolean isScratch(TableId id, Map<TableId, CatalogTable> tables) {
    Matcher name = SCRATCH.matcher(id.name());
    return name.matches()
        && tables.keySet().stream()
            .anyMatch(
                other ->
                    other.schema().equals(id.schema())
                        && !other.equals(id)
                        && other
                            .name()
                            .matches(
                                "_*" + Pattern.quote(name.group(1)) + "(_(new|old|gho|del))?"));
  }

  Optional<Shape> describe(TableId id) {
    // As for a scan.
    moves.catchUp();
    return describeNow(id);
  }

  private synchronized Optional<Shape> describeNow(TableId id) {
    CatalogScan scan = CatalogScan.empty();
    CatalogTable table =
        sessions
            .with(
                session -> {
                  Map<TableId, CatalogTable> found = reader.read(session, id);
                  found.putIfAbsent(id, new CatalogTable("", ""));
                  return reader.confirm(session, found, Map.of());
                })
            .get(id);
    moves.catchUp();
    if (table != null) {
      // Its parents are as the last scan found them.
      Map<TableId, CatalogTable> tables =
          new HashMap<>(table.cascades.isEmpty() ? Map.of() : known);
      tables.put(id, table);
      add(id, tables, scan);
    }
    forget();
    return Optional.ofNullable(scan.shapes().get(id));
  }

  private void add(TableId id, Map<TableId, CatalogTable> tables, CatalogScan scan) {
    CatalogTable table = requireNonNull(tables.get(id));
    Optional<String> unlogged = table.unlogged(id).or(() -> unfollowedParent(id, tables));
    if (!table.isTable() && !named.names(id)) {
      scan.skipped()
          .put(
              id,
              "it is a %s. To have it refreshed, name it in `tables`."
                  .formatted(ColumnEdits.fold(table.kind)));
    } else if (table.refusal != null) {
      named.refuse(scan, id, table.names(), table.refusal);
    } else if (unlogged.isPresent()) {
      Definition definition = table.asQueried(cells.nullsZeroDates());
      named.add(
          scan,
          id,
          table.names(),
          table.generations(),
          table.hasOwnRows() ? null : table.query + LocalFiles.digest(table.names().toString()),
          plan -> definition.shape(plan, cells::labels).asRefreshed());
      if (!scan.held().containsKey(id)) {
        scan.refreshed().put(id, unlogged.get());
      }
    } else {
      Definition definition = table.definition(cells.nullsZeroDates());
      named.add(
          scan,
          id,
          table.names(),
          table.generations(),
          null,
          plan -> definition.shape(plan, cells::labels));
    }
  }

  /**
   * The table, and all from which a change can cascade to it. One that the catalog lacks is among
   * them.
   */
  static Set<TableId> withParents(TableId id, Map<TableId, CatalogTable> tables) {
    Set<TableId> found = new LinkedHashSet<>();
    Deque<TableId> next = new ArrayDeque<>(List.of(id));
    for (TableId each = next.poll(); each != null; each = next.poll()) {
      CatalogTable table = tables.get(each);
      if (found.add(each) && table != null) {
        table.cascades.forEach(key -> next.add(key.parent()));
      }
    }
    return found;
  }

  private Optional<String> unfollowedParent(TableId id, Map<TableId, CatalogTable> tables) {
    for (TableId parent : withParents(id, tables)) {
      CatalogTable table = tables.get(parent);
      String why =
          table == null
              ? "it is missing, or the user may not read it. To stream this one, run: "
                  + reader.grant(parent)
              : requireNonNullElse(table.refusal, table.unlogged(parent).orElse(""));
      if (!why.isEmpty() && !parent.equals(id)) {
        return Optional.of(
            "changes cascade to it from " + parent + ", which cannot be followed: " + why);
      }
      for (ForeignKey key : requireNonNull(table).cascades) {
        CatalogTable above = tables.get(key.parent());
        if (above != null && above.refusal == null && !above.isIndexedBy(key.referenced())) {
          return Optional.of(
              "the foreign key %s of %s refers to columns with no index, so what it does is not certain. To stream it, run: ALTER TABLE %s ADD INDEX (%s);"
                  .formatted(
                      Sessions.name(key.name()),
                      parent,
                      Sessions.name(key.parent()),
                      key.referenced().stream().map(Sessions::name).collect(joining(", "))));
        }
      }
    }
    return Optional.empty();
  }

  /** The shape for an earlier definition under the rules of now. */
  Shape logged(TableId id, Definition definition, Shape stored) {
    cells.remember(stored);
    return logged(id, definition);
  }

  Shape logged(TableId id, Definition definition) {
    return definition.shape(named.logged(id, definition.names()), cells::labels);
  }

  /** What a column of text gets that names no character set. */
  Optional<String> defaultCharset(TableId table) {
    return sessions
        .with(
            session ->
                Sql.query(
                    session,
                    "select substring_index(table_collation, '_', 1) from information_schema.tables where table_schema = ? and table_name = ? and table_collation is not null",
                    row -> row.getString(1),
                    table.schema(),
                    table.name()))
        .stream()
        .findFirst();
  }
}
