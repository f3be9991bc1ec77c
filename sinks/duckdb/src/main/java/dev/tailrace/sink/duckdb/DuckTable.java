package dev.tailrace.sink.duckdb;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.duckdb.ArrowFeed;
import dev.tailrace.duckdb.DuckTypes;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/** The columns and the bulk writes of one table, inside a transaction. */
final class DuckTable {
  private final Connection connection;
  private final TableId id;
  private final BufferAllocator allocator;
  // Null after a change, until it is needed again.
  private @Nullable Map<String, String> known;

  DuckTable(Connection connection, TableId id, boolean exists, BufferAllocator allocator) {
    this.known = exists ? null : Map.of();
    this.connection = connection;
    this.id = id;
    this.allocator = allocator;
  }

  String name() {
    return DuckFile.name(id);
  }

  /** Names and types, in order; none if there is no table. */
  private Map<String, String> columns() throws SQLException {
    if (known == null) {
      Map<String, String> found = new LinkedHashMap<>();
      Sql.each(
          connection, "describe " + name(), row -> found.put(row.getString(1), row.getString(2)));
      known = found;
    }
    return known;
  }

  /** The source's columns under the names that they have here, or are to have. */
  TableSchema named(TableSchema source) throws SQLException {
    return DuckTypes.NAMING.columns(source, columns().keySet());
  }

  /** A column of that name hides them. */
  static boolean hasRowIds(TableSchema named) {
    return named.names().stream().noneMatch("rowid"::equalsIgnoreCase);
  }

  private Map<String, String> described(TableSchema schema) throws SQLException {
    Map<String, String> wanted = new LinkedHashMap<>();
    for (ColumnSpec column : named(schema).columns()) {
      wanted.put(column.name(), DuckTypes.described(connection, column));
    }
    return wanted;
  }

  /** In any order, since an added column comes last. */
  void requireColumns(TableSchema schema) throws SQLException {
    if (!columns().equals(described(schema))) {
      throw new Fault.Stale("another program changed the columns of the sink's table");
    }
  }

  /** Leaves a table with these columns and no rows, and returns whether it is a new one. */
  boolean empty(TableSchema schema) throws SQLException {
    if (List.copyOf(columns().entrySet()).equals(List.copyOf(described(schema).entrySet()))) {
      clear();
      return false;
    }
    create(named(schema));
    return true;
  }

  void clear() throws SQLException {
    Sql.execute(connection, "delete from " + name());
  }

  private void alter(String action) throws SQLException {
    known = null;
    Sql.execute(connection, "alter table " + name() + " " + action);
  }

  /** See {@link Evolution}. */
  void evolve(Evolution source, Mode mode) throws SQLException {
    Evolution evolution = DuckTypes.NAMING.evolution(source, columns().keySet());
    TableSchema to = evolution.to();
    DuckTypes.check(to);
    for (Evolution.Edit edit : evolution.edits(columns().keySet(), mode, DuckTypes::fold)) {
      alter(
          edit.to() == null
              ? "drop column " + Sql.name(edit.from())
              : "rename column " + Sql.name(edit.from()) + " to " + Sql.name(edit.to()));
    }
    for (int i = 0; i < to.size(); i++) {
      ColumnSpec origin = evolution.origin(i);
      String column = Sql.name(to.column(i).name());
      if (origin == null) {
        alter("add column " + column + " " + DuckTypes.sql(to.column(i)));
      } else if (!DuckTypes.sql(origin).equals(DuckTypes.sql(to.column(i)))) {
        alter(
            "alter column "
                + column
                + " type "
                + DuckTypes.sql(to.column(i))
                + (evolution.prints(i) ? " using " + Printing.sql(origin, column) : ""));
      }
    }
    if (!evolution.filled().isEmpty()) {
      try (Batch fills = evolution.fills(allocator)) {
        ArrowFeed.run(
            connection,
            to,
            Stream.of(fills).map(Batch::retain).iterator(),
            allocator,
            "update "
                + name()
                + " set "
                + evolution.filled().stream()
                    .map(i -> Sql.name(to.column(i).name()) + " = " + ArrowFeed.VIEW + ".c" + i)
                    .collect(joining(", "))
                + " from "
                + ArrowFeed.VIEW);
      }
    }
  }

  /** With no key: an index would slow every write, and a commit finds its rows by a join. */
  private void create(TableSchema schema) throws SQLException {
    known = null;
    DuckFile.createSchema(connection, id.schema());
    Sql.execute(
        connection,
        "create or replace table "
            + name()
            + schema.columns().stream()
                .map(column -> Sql.name(column.name()) + " " + DuckTypes.sql(column))
                .collect(joining(", ", " (", ")")));
  }

  /** See {@link TableCommit.Append}. */
  void widen(TableSchema source) throws SQLException {
    TableSchema schema = named(source);
    DuckTypes.check(schema);
    Map<String, String> types = new HashMap<>();
    columns().forEach((name, type) -> types.put(DuckTypes.fold(name), type));
    if (types.isEmpty()) {
      create(schema);
      return;
    }
    for (ColumnSpec column : schema.columns()) {
      String type = DuckTypes.described(connection, column);
      String old = types.put(DuckTypes.fold(column.name()), type);
      if (old != null && !old.equals(type)) {
        String retired =
            ChangeRows.retiredName(column.name(), name -> types.containsKey(DuckTypes.fold(name)));
        alter("rename column " + Sql.name(column.name()) + " to " + Sql.name(retired));
      }
      if (!type.equals(old)) {
        alter("add column " + Sql.name(column.name()) + " " + DuckTypes.sql(column));
      }
    }
  }

  void insert(TableSchema schema, Iterator<Batch> batches) throws SQLException {
    ArrowFeed.run(
        connection,
        schema,
        batches,
        allocator,
        "insert into " + name() + " " + columnList(named(schema)) + " from " + ArrowFeed.VIEW);
  }

  static String columnList(TableSchema schema) {
    return schema.columns().stream()
        .map(column -> Sql.name(column.name()))
        .collect(joining(", ", "(", ")"));
  }
}
