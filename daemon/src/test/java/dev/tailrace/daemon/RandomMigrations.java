package dev.tailrace.daemon;

import static java.util.stream.Collectors.joining;

import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Random tables, and random changes to their rows and definitions. All that it makes has its seed
 * in its name.
 */
final class RandomMigrations {
  private static final List<String> TYPES =
      List.of("int", "bigint", "text", "varchar(8)", "numeric(6, 2)", "bool", "$mood");
  private static final Pattern REFUSED = Pattern.compile("(0A|22|23|2B|42|55).*");

  private final Random random;
  private final String prefix;
  private final Connection session;
  private int names;

  RandomMigrations(long seed, Connection session) throws SQLException {
    this.random = new Random(seed * 0x9E3779B97F4A7C15L);
    this.prefix = "s" + seed + "_";
    this.session = session;
    run("create type $mood as enum ('l0', 'l1')");
    create(prefix + "t");
  }

  private <T> T any(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  private List<String> list(String sql, Object... parameters) throws SQLException {
    return Sql.query(session, sql, row -> row.getString(1), parameters);
  }

  /** The server refuses some, as it would a person's. */
  private void run(String sql) throws SQLException {
    try {
      Sql.execute(session, sql.replace("$", prefix));
    } catch (SQLException e) {
      if (!REFUSED.matcher(e.getSQLState()).matches()) {
        throw e;
      }
    }
  }

  private void create(String table) throws SQLException {
    String columns =
        IntStream.range(0, 1 + random.nextInt(4))
            .mapToObj(
                i -> ", c" + i + " " + any(TYPES) + (random.nextInt(4) == 0 ? " not null" : ""))
            .collect(joining());
    switch (random.nextInt(5)) {
      case 0 ->
          run(
              "create table %s (id int%s); alter table %1$s replica identity full"
                  .formatted(table, columns));
      case 1 ->
          run(
              "create table %s (id int primary key%s) partition by range (id); create table $p%3$d partition of %1$s for values from (0) to (10); create table $q%3$d partition of %1$s for values from (10) to (20)"
                  .formatted(table, columns, names++));
      case 2 ->
          run(
              "create table %s (id int primary key%s, twice bigint generated always as (id * 2) stored)"
                  .formatted(table, columns));
      default -> run("create table %s (id int primary key%s)".formatted(table, columns));
    }
    for (int i = 0; i < 8; i++) {
      insert(table);
    }
  }

  private String value(String type) {
    int number = random.nextInt(1000);
    return type.endsWith("mood")
        ? "'l" + number % 3 + "'"
        : type.startsWith("bool")
            ? String.valueOf(number % 2 == 0)
            : type.startsWith("numeric")
                ? number + ".25"
                : type.matches("int.*|bigint") ? String.valueOf(number) : "'v" + number + "'";
  }

  /** Each as its name and type. */
  private List<String[]> columns(String table) throws SQLException {
    return Sql.query(
        session,
        "select attname, format_type(atttypid, atttypmod) from pg_attribute where attrelid = to_regclass(?) and attnum > 1 and not attisdropped and attgenerated = '' order by attnum",
        row -> new String[] {row.getString(1), row.getString(2)},
        table);
  }

  private void insert(String table) throws SQLException {
    List<String[]> columns = columns(table);
    run(
        "insert into "
            + table
            + " (id"
            + columns.stream().map(column -> ", " + column[0]).collect(joining())
            + ") values ("
            + random.nextInt(30)
            + columns.stream()
                .map(column -> ", " + (random.nextInt(12) == 0 ? "null" : value(column[1])))
                .collect(joining())
            + ")");
  }

  /** Some writes, with now and then a change of a definition among them. */
  void step() throws SQLException {
    for (int i = random.nextInt(10); i >= 0; i--) {
      String table =
          any(
              list(
                  "select relname from pg_class where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition and starts_with(relname, ?) order by 1",
                  prefix));
      List<String[]> columns = columns(table);
      String[] column = columns.isEmpty() ? new String[] {"none", "int"} : any(columns);
      if (random.nextInt(4) == 0) {
        migrate(table, column);
      } else {
        write(table, column);
      }
    }
  }

  private void write(String table, String[] column) throws SQLException {
    String some = " where id % 4 = " + random.nextInt(4);
    switch (random.nextInt(8)) {
      case 0 -> run("delete from " + table + " where id = " + random.nextInt(30));
      case 1 ->
          run(
              "update "
                  + table
                  + " set id = "
                  + random.nextInt(30)
                  + " where id = "
                  + random.nextInt(30));
      // Large enough to be stored apart, and so to be left out of the log.
      case 2 ->
          run(
              "update "
                  + table
                  + " set "
                  + column[0]
                  + " = (select string_agg(md5(n::text), '') from generate_series(1, 200) n)"
                  + some);
      case 3, 4 -> run("update " + table + " set " + column[0] + " = " + value(column[1]) + some);
      default -> insert(table);
    }
  }

  private void migrate(String table, String[] column) throws SQLException {
    String alter = "alter table " + table + " ";
    String name = "c" + random.nextInt(7);
    String type = any(TYPES);
    List<String> partitions =
        list(
            "select inhrelid::regclass::text from pg_inherits where inhparent = to_regclass(?) order by 1",
            table);
    if (!partitions.isEmpty() && random.nextBoolean()) {
      repartition(table, any(partitions));
      return;
    }
    switch (random.nextInt(19)) {
      case 0, 1 -> run(alter + "add " + name + " " + type);
      case 2, 3 -> run(alter + "add " + name + " " + type + " default " + value(type));
      case 4, 5 -> run(alter + "drop " + column[0]);
      case 6, 7 -> run(alter + "rename " + column[0] + " to " + name);
      case 8 ->
          run(
              alter
                  + "alter "
                  + column[0]
                  + " type "
                  + (column[1].startsWith("numeric")
                      ? any(List.of("numeric(12, 2)", "numeric"))
                      : any(List.of("text", "varchar(20)"))));
      case 9 ->
          run(
              alter
                  + "alter "
                  + column[0]
                  + any(
                      List.of(
                          " drop not null", " drop default", " set default " + value(column[1]))));
      case 10 ->
          run(alter + "alter " + column[0] + " type " + column[1] + " using " + value(column[1]));
      case 11 ->
          run(
              any(
                  List.of(
                      "alter type $mood add value 'l" + random.nextInt(5) + "'",
                      "alter type $mood rename value 'l"
                          + random.nextInt(3)
                          + "' to 'l"
                          + random.nextInt(5)
                          + "'")));
      case 12 -> run("truncate " + table);
      case 13 -> run("vacuum full " + table);
      case 14 -> run(alter + "add " + name + " int default (random() * 100)::int");
      case 15 ->
          run(alter + "drop " + column[0] + "; " + alter + "add " + column[0] + " " + column[1]);
      case 16 ->
          run(
              alter
                  + "rename "
                  + column[0]
                  + " to swap; "
                  + alter
                  + "rename "
                  + name
                  + " to "
                  + column[0]
                  + "; "
                  + alter
                  + "rename swap to "
                  + name);
      case 17 -> run(alter + "rename to $t" + names++);
      default -> {
        create(prefix + "new");
        run("drop table " + table + "; alter table $new rename to " + table);
      }
    }
  }

  private void repartition(String table, String partition) throws SQLException {
    int from = 10 * random.nextInt(3);
    String bounds = " for values from (" + from + ") to (" + (from + 10) + ")";
    String added = "$p" + names++;
    switch (random.nextInt(6)) {
      case 0 ->
          run(
              "create table "
                  + added
                  + " partition of "
                  + table
                  + (random.nextBoolean() ? bounds : " default"));
      case 1 ->
          run(
              "create table %s (like %s including all); insert into %1$s select * from %s; update %1$s set id = id %% 10 + %d; alter table %2$s attach partition %1$s%s"
                  .formatted(added, table, partition, from, bounds));
      case 2 -> run("drop table " + partition);
      case 3 -> run("truncate " + partition);
      case 4 -> run("vacuum full " + partition);
      default ->
          run(
              "alter table %s detach partition %s; update %2$s set id = id %% 10 + %d; alter table %1$s attach partition %2$s%s"
                  .formatted(table, partition, from, bounds));
    }
  }
}
