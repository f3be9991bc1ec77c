package dev.tailrace.daemon;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.daemon.demo.Lake;
import dev.tailrace.testkit.TestDatabase;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.sql.Array;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * Compares a table with its mirror, value for value. The server renders one side and Iceberg's
 * reader the other.
 */
final class Comparison {
  private Comparison() {}

  static List<String> tables(TestDatabase db) {
    return db.column(
        "select relname from pg_class where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition");
  }

  static void assertEqual(TestDatabase db, String name, Table mirror) {
    String table = "public." + quote(name);
    String oid = "'" + table.replace("'", "''") + "'::regclass";
    List<Types.NestedField> fields = mirror.schema().columns();
    assertThat(fields)
        .extracting(Types.NestedField::name)
        .isEqualTo(
            db.column(
                "select attname from pg_attribute where attrelid = "
                    + oid
                    + " and attnum > 0 and not attisdropped order by attnum"));
    String only =
        db.value("select relkind from pg_class where oid = " + oid).equals("r") ? "only " : "";
    List<String> source = new ArrayList<>();
    try (Connection connection = db.connect();
        Statement statement = connection.createStatement()) {
      statement.execute("set timezone = 'UTC'");
      try (ResultSet rows =
          statement.executeQuery(
              "select "
                  + fields.stream()
                      .map(field -> sql(quote(field.name()), field.type()))
                      .collect(joining(", "))
                  + " from "
                  + only
                  + table)) {
        while (rows.next()) {
          List<String> row = new ArrayList<>();
          for (int i = 0; i < fields.size(); i++) {
            row.add(fromServer(rows.getObject(i + 1), fields.get(i).type()));
          }
          source.add(row.toString());
        }
      }
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
    Collections.sort(source);
    List<String> lake = rows(mirror, null);
    assertThat(lake.size()).as("rows of %s", name).isEqualTo(source.size());
    for (int i = 0; i < lake.size(); i++) {
      assertThat(lake.get(i)).as(name).isEqualTo(source.get(i));
    }
  }

  /** The sorted rows of a snapshot, or of the current one. */
  static List<String> rows(Table mirror, Long snapshot) {
    int columns = mirror.schema().columns().size();
    return Lake.rows(
            snapshot == null
                ? IcebergGenerics.read(mirror)
                : IcebergGenerics.read(mirror).useSnapshot(snapshot))
        .stream()
        .map(
            row ->
                IntStream.range(0, columns).mapToObj(i -> fromLake(row.get(i))).toList().toString())
        .sorted()
        .toList();
  }

  private static String quote(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  /** Text, or an array of text. */
  private static String sql(String value, Type type) {
    String finite =
        "case when $ = 'infinity' then '%1$d' when $ = '-infinity' then '-%1$d' else (%2$s)::text end";
    return (switch (type.typeId()) {
          case LIST ->
              "case when $ is not null then array(select "
                  + sql("e", type.asListType().elementType())
                  + " from unnest($) e) end";
          case DATE -> finite.formatted(Integer.MAX_VALUE, "$ - date '1970-01-01'");
          case TIMESTAMP ->
              finite.formatted(Long.MAX_VALUE, "(extract(epoch from $) * 1000000)::int8");
          case TIME -> "(extract(epoch from $) * 1000000)::int8::text";
          case BINARY -> "encode($, 'hex')";
          case STRING -> "case when num_nulls($) = 0 then format('%s', $) end";
          default -> "$::text";
        })
        .replace("$", value);
  }

  private static String fromServer(Object value, Type type) throws SQLException {
    if (value instanceof Array array) {
      List<String> elements = new ArrayList<>();
      for (Object element : (Object[]) array.getArray()) {
        elements.add(fromServer(element, type.asListType().elementType()));
      }
      return elements.toString();
    }
    return value == null
        ? "null"
        : switch (type.typeId()) {
          case FLOAT -> Float.valueOf((String) value).toString();
          case DOUBLE -> Double.valueOf((String) value).toString();
          case STRING -> fromLake(value);
          default -> (String) value;
        };
  }

  static String fromLake(Object value) {
    if (value instanceof List<?> list) {
      return list.stream().map(Comparison::fromLake).toList().toString();
    }
    if (value instanceof String text) {
      return text.length() + ":" + text;
    }
    if (value instanceof BigDecimal number) {
      return number.toPlainString();
    }
    if (value instanceof LocalDate date) {
      return String.valueOf(date.toEpochDay());
    }
    if (value instanceof LocalTime time) {
      return String.valueOf(time.toNanoOfDay() / 1000);
    }
    if (value instanceof LocalDateTime time) {
      return fromLake(time.atOffset(ZoneOffset.UTC));
    }
    if (value instanceof OffsetDateTime time) {
      return String.valueOf(time.toEpochSecond() * 1_000_000 + time.getNano() / 1000);
    }
    return value instanceof ByteBuffer bytes
        ? HexFormat.of().formatHex(org.apache.iceberg.util.ByteBuffers.toByteArray(bytes))
        : String.valueOf(value);
  }
}
