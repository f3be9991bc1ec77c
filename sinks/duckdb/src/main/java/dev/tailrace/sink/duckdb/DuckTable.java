package dev.tailrace.sink.duckdb;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.store.Refusal;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.memory.BufferAllocator;

/** The columns and the bulk writes of one table, inside a transaction. */
final class DuckTable {
  private final Connection connection;
  private final TableId id;
  private final BufferAllocator allocator;
  private boolean exists;

  DuckTable(Connection connection, TableId id, boolean exists, BufferAllocator allocator) {
    this.exists = exists;
    this.connection = connection;
    this.id = id;
    this.allocator = allocator;
  }

  String name() {
    return DuckFile.name(id);
  }

  /** Throws {@link Fault.Unfit} for a schema that DuckDB cannot hold. */
  static void check(TableSchema schema) {
    Map<String, String> taken = new HashMap<>();
    for (ColumnSpec column : schema.columns()) {
      var unused = type(column);
      String other = taken.put(Records.fold(column.name()), column.name());
      if (other != null) {
        throw new Fault.Unfit(
            "DuckDB cannot tell its columns \""
                + other
                + "\" and \""
                + column.name()
                + "\" apart. Give one a `rename`, and restart.");
      }
    }
  }

  /** As DuckDB's catalog spells it. */
  static String type(ColumnSpec column) {
    DataType type = column.type();
    return switch (type.kind()) {
      case BOOLEAN, DATE, TIME -> type.kind().name();
      case INT16 -> "SMALLINT";
      case INT32 -> "INTEGER";
      case INT64 -> "BIGINT";
      case FLOAT32 -> "FLOAT";
      case FLOAT64 -> "DOUBLE";
      case DECIMAL -> "DECIMAL(" + type.precision() + "," + type.scale() + ")";
      case STRING ->
          LogicalType.of(column) == LogicalType.UUID
              ? "UUID"
              : LogicalType.of(column) == LogicalType.JSON ? "JSON" : "VARCHAR";
      case BYTES -> "BLOB";
      case TIMESTAMP -> type.utc() ? "TIMESTAMP WITH TIME ZONE" : "TIMESTAMP";
      case LIST -> type(column.children().get(0)) + "[]";
      case VECTOR -> "FLOAT[" + type.length() + "]";
      case STRUCT, MAP -> throw Refusal.nested(column);
    };
  }

  /** Names and types, in order; none if there is no table. */
  private Map<String, String> columns() throws SQLException {
    Map<String, String> columns = new LinkedHashMap<>();
    if (!exists) {
      return columns;
    }
    Sql.query(
            connection, "describe " + name(), row -> Map.entry(row.getString(1), row.getString(2)))
        .forEach(column -> columns.put(column.getKey(), column.getValue()));
    return columns;
  }

  private boolean has(TableSchema schema) throws SQLException {
    return List.copyOf(columns().entrySet())
        .equals(
            schema.columns().stream()
                .map(column -> Map.entry(column.name(), type(column)))
                .toList());
  }

  void requireColumns(TableSchema schema) throws SQLException {
    if (!has(schema)) {
      throw new Fault.Stale("another program changed the columns of the sink's table");
    }
  }

  /** Leaves a table with these columns and no rows, and returns whether it is a new one. */
  boolean empty(TableSchema schema) throws SQLException {
    if (has(schema)) {
      Sql.execute(connection, "delete from " + name());
      return false;
    }
    create(schema);
    return true;
  }

  /** With no key: an index would slow every write, and a commit finds its rows by a join. */
  private void create(TableSchema schema) throws SQLException {
    exists = true;
    DuckFile.createSchema(connection, id.schema());
    Sql.execute(
        connection,
        "create or replace table "
            + name()
            + schema.columns().stream()
                .map(column -> Sql.name(column.name()) + " " + type(column))
                .collect(joining(", ", " (", ")")));
  }

  /** See {@link TableCommit.Append}. */
  void widen(TableSchema schema) throws SQLException {
    check(schema);
    Map<String, String> types = new HashMap<>();
    columns().forEach((name, type) -> types.put(Records.fold(name), type));
    if (types.isEmpty()) {
      create(schema);
      return;
    }
    for (ColumnSpec column : schema.columns()) {
      String old = types.put(Records.fold(column.name()), type(column));
      if (old != null && !old.equals(type(column))) {
        String retired =
            ChangeRows.retiredName(column.name(), name -> types.containsKey(Records.fold(name)));
        Sql.execute(
            connection,
            "alter table "
                + name()
                + " rename column "
                + Sql.name(column.name())
                + " to "
                + Sql.name(retired));
      }
      if (!type(column).equals(old)) {
        Sql.execute(
            connection,
            "alter table "
                + name()
                + " add column "
                + Sql.name(column.name())
                + " "
                + type(column));
      }
    }
  }

  void insert(TableSchema schema, Iterator<Batch> batches) throws SQLException {
    ArrowFeed.run(
        connection,
        schema,
        batches,
        allocator,
        "insert into " + name() + " " + columnList(schema) + " from " + ArrowFeed.VIEW);
  }

  static String columnList(TableSchema schema) {
    return schema.columns().stream()
        .map(column -> Sql.name(column.name()))
        .collect(joining(", ", "(", ")"));
  }
}
