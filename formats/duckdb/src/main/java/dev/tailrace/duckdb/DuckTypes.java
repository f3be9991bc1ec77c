package dev.tailrace.duckdb;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Columns in DuckDB's terms. */
public final class DuckTypes {
  private DuckTypes() {}

  /** Throws {@link Fault.Unfit} for names that DuckDB cannot hold, at any depth. */
  public static void check(TableSchema schema) {
    checkNames(schema.columns(), "its columns", "Give it a `rename`, and restart.");
    schema.columns().forEach(column -> checkFields(column.name(), column));
  }

  private static void checkFields(String column, ColumnSpec part) {
    checkNames(
        part.children(),
        "the fields in its column \"" + column + '"',
        "Drop that column or carry it `as: text`, and restart.");
    part.children().forEach(child -> checkFields(column, child));
  }

  private static void checkNames(List<ColumnSpec> siblings, String among, String fix) {
    Map<String, String> taken = new HashMap<>();
    for (ColumnSpec sibling : siblings) {
      String name = sibling.name();
      if (name.isEmpty() || name.indexOf(0) >= 0) {
        throw new Fault.Unfit(
            "one of %s has a name that is empty or holds U+0000, which DuckDB does not allow. %s"
                .formatted(among, fix));
      }
      String other = taken.put(fold(name), name);
      if (other != null) {
        throw new Fault.Unfit(
            "among %s, DuckDB cannot tell \"%s\" and \"%s\" apart. %s"
                .formatted(among, other, name, fix));
      }
    }
  }

  /** For a statement. Each field's name is quoted. */
  public static String sql(ColumnSpec column) {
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
      case LIST -> sql(column.children().get(0)) + "[]";
      // DuckDB has no longer array.
      case VECTOR -> type.length() <= 100_000 ? "FLOAT[" + type.length() + "]" : "FLOAT[]";
      case STRUCT ->
          column.children().stream()
              .map(field -> Sql.name(field.name()) + " " + sql(field))
              .collect(joining(", ", "STRUCT(", ")"));
      case MAP ->
          column.children().get(0).children().stream()
              .map(DuckTypes::sql)
              .collect(joining(", ", "MAP(", ")"));
    };
  }

  /** As the catalog spells it, which quotes only the names that this release of DuckDB must. */
  public static String described(Connection connection, ColumnSpec column) throws SQLException {
    return has(column, Kind.STRUCT)
        ? Sql.one(
            connection,
            "describe select cast(null as " + sql(column) + ")",
            row -> row.getString(2))
        : sql(column);
  }

  /** Whether a column is of this kind, or has a part that is. */
  public static boolean has(ColumnSpec column, Kind kind) {
    return column.type().kind() == kind
        || column.children().stream().anyMatch(child -> has(child, kind));
  }

  /** DuckDB takes ASCII letters in any case. */
  public static String fold(String name) {
    return name.codePoints()
        .map(letter -> letter < 128 ? Character.toLowerCase(letter) : letter)
        .collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append)
        .toString();
  }
}
