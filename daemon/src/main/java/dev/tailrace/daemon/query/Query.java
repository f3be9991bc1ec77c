package dev.tailrace.daemon.query;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.TableSchema;
import dev.tailrace.duckdb.ArrowFeed;
import dev.tailrace.duckdb.DuckEngine;
import dev.tailrace.duckdb.DuckTypes;
import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.config.Notices;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.store.Sql;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Runs one query over a sink's tables, or over those of several pipelines: those of a lake at one
 * moment, and others each as of its last commit. Their rows come through the sink's own reader, so
 * DuckDB needs no extension and no credentials.
 *
 * <p>A table that the query goes through once is streamed, and a {@code limit} ends that early. Any
 * other is loaded first, into the scratch folder if it is large.
 */
public final class Query implements AutoCloseable {
  private static final String CATALOG = "tailrace_query";

  private final List<Database> databases;
  private final @Nullable Instant at;
  private final Map<String, String> apart = new TreeMap<>();
  private final boolean qualifies;
  private final BufferAllocator allocator;
  private final Connection duck;
  private final List<ScanFeed> scans = new ArrayList<>();
  private final List<ArrowFeed> feeds = new ArrayList<>();

  /**
   * With a time, each sink that it reads must be a lake.
   *
   * @param qualifies whether each database is a catalog of its name
   */
  public Query(
      List<Database> databases,
      boolean qualifies,
      @Nullable Instant at,
      BufferAllocator allocator,
      Path scratch)
      throws SQLException {
    this.databases = databases;
    this.qualifies = qualifies;
    this.at = at;
    this.allocator = allocator;
    this.duck = DuckEngine.start(scratch.resolve("spill"), Map.of("jdbc_stream_results", "true"));
    Sql.execute(duck, "attach ':memory:' as " + CATALOG + "; use " + CATALOG);
  }

  private String catalog(Database database) {
    return qualifies ? Sql.name(database.name()) : CATALOG;
  }

  private String name(Database.Table table) {
    return (qualifies ? table.database().name() + "." : "") + table.id();
  }

  /** A sink that the query cannot mean is not opened, and so may be down. */
  private boolean mayRead(Needs needs, Database database) {
    return !qualifies
        || needs.listsTables()
        || needs.tables().stream()
            .anyMatch(
                named ->
                    named.qualifiers().size() < 2
                        || named.qualifiers().get(0).equalsIgnoreCase(database.name()));
  }

  /** Shows the reader the result, with every value as text; or with each row as one JSON object. */
  public void run(String sql, boolean json, Results reader) throws SQLException, IOException {
    Needs needs = new Needs(duck, sql);
    List<Database.Table> known =
        databases.stream()
            .filter(database -> mayRead(needs, database))
            .flatMap(database -> database.tables().stream())
            .toList();
    try {
      expose(needs, known);
      String select =
          "select "
              + (json ? "to_json(tailrace_row)" : "columns(*)")
              + "::varchar from query("
              + Sql.literal(sql)
              + ") tailrace_row";
      // While a result is streamed, the driver can lose the text of an error. A list of tables
      // would show this one.
      if (!needs.listsTables()) {
        Sql.execute(duck, "create temporary table tailrace_result as " + select);
        select = "from tailrace_result";
      }
      try (Statement statement = duck.createStatement();
          ResultSet rows = statement.executeQuery(select)) {
        reader.read(rows);
      }
      feeds.forEach(ArrowFeed::throwOwnError);
    } catch (SQLException e) {
      feeds.forEach(ArrowFeed::throwOwnError);
      String message =
          String.valueOf(e.getMessage())
              .replaceFirst("(?s)^.*?(?=(Catalog|Binder|Parser|Conversion) Error)", "")
              .replaceFirst("(?s)\\s*LINE \\d+:.*", "");
      if (message.matches("(?s)Catalog Error: Table with name.*")) {
        for (Database.Table table :
            needs.tables().stream().flatMap(named -> resolve(named, known).stream()).toList()) {
          Progress.Entry entry = table.entry();
          if (!table.isStored()) {
            throw new Fault.Fatal(
                name(table)
                    + " has no rows in this sink yet, since its first copy is not done. It is "
                    + entry.state()
                    + (entry.reason() == null
                        ? "."
                        : ": " + Commands.about(entry.reason(), entry.table(), null)));
          }
        }
        throw new Fault.Usage(
            message.lines().findFirst().orElseThrow()
                + (known.isEmpty()
                    ? " The sink has no tables yet: run the pipeline first."
                    : " The sink has: "
                        + StringUtils.abbreviate(
                            known.stream().map(this::name).collect(joining(", ")), 1000)
                        + "."));
      }
      throw message.matches("(?s)(Catalog|Binder|Parser) Error.*")
          ? new Fault.Usage(message)
          : new Fault.Fatal(message, e);
    }
  }

  /**
   * After {@link #run}: a line for the tables that it read at another moment than the rest, for
   * each reason.
   */
  public List<String> notices() {
    return Notices.grouped(
        apart.keySet().stream(),
        table -> requireNonNull(apart.get(table)),
        alike ->
            "Not at the moment of the other tables: "
                + Notices.names(alike)
                + (alike.size() == 1 ? ", which " : ", each of which ")
                + apart.get(alike.get(0))
                + ".");
  }

  @FunctionalInterface
  public interface Results {
    void read(ResultSet rows) throws SQLException, IOException;
  }

  private void expose(Needs needs, List<Database.Table> known) throws SQLException {
    Map<Database.Table, List<Needs.Reference>> wanted = new LinkedHashMap<>();
    for (Needs.Reference reference : needs.tables()) {
      resolve(reference, known)
          .ifPresent(
              table -> wanted.computeIfAbsent(table, first -> new ArrayList<>()).add(reference));
    }
    List<Database.Table> listed = needs.listsTables() ? known : List.of();
    Map<String, LakeSink.View> views = new HashMap<>();
    // With whether each is its source's usual one.
    Map<String, Boolean> schemas = new LinkedHashMap<>();
    Set<String> taken = new HashSet<>();
    for (Database.Table table :
        Stream.concat(wanted.keySet().stream(), listed.stream())
            .distinct()
            .filter(Database.Table::isStored)
            .toList()) {
      Database database = table.database();
      LakeSink.View view = views.computeIfAbsent(database.name(), first -> database.view(at));
      List<Needs.Reference> references = wanted.getOrDefault(table, List.of());
      String schema = catalog(database) + "." + Sql.name(table.id().schema());
      try {
        if (!taken.add(DuckTypes.fold(name(table)))) {
          throw new Fault.Unfit(
              "DuckDB cannot tell it from the table whose name differs only in letter case. Query them one at a time.");
        }
        if (schemas.put(schema, table.id().schema().equals(database.defaultSchema())) == null) {
          Sql.execute(
              duck,
              "attach if not exists ':memory:' as "
                  + catalog(database)
                  + "; create schema if not exists "
                  + schema);
        }
        expose(
            schema + "." + Sql.name(table.id().name()),
            view.scan(table.id(), columns -> region(references, columns)),
            needs,
            references.size());
        view.apart(table.id())
            .filter(any -> !references.isEmpty())
            .ifPresent(why -> apart.put(name(table), why));
      } catch (Fault.Unfit e) {
        if (!references.isEmpty()) {
          throw new Fault.Usage(name(table) + ": " + e.getMessage());
        }
      }
    }
    if (!schemas.isEmpty()) {
      Sql.execute(
          duck,
          "set search_path = "
              + Sql.literal(
                  schemas.keySet().stream()
                      .sorted(Comparator.comparing(schema -> !schemas.getOrDefault(schema, false)))
                      .collect(joining(","))));
    }
  }

  /**
   * A name with no schema is in the source's usual one, or else in the only one that has it. One
   * with no pipeline is in the only one that has it.
   */
  private Optional<Database.Table> resolve(Needs.Reference reference, List<Database.Table> known) {
    List<Database.Table> found = new ArrayList<>();
    for (Database database : databases) {
      List<String> parts = reference.qualifiers();
      boolean named =
          qualifies && !parts.isEmpty() && parts.get(0).equalsIgnoreCase(database.name());
      String schema = parts.size() > (named ? 1 : 0) ? parts.get(parts.size() - 1) : null;
      List<Database.Table> alike =
          known.stream()
              .filter(
                  table ->
                      table.database().name().equals(database.name())
                          && (named || !qualifies || parts.size() < 2))
              .filter(
                  table ->
                      table.id().name().equalsIgnoreCase(reference.name())
                          && (schema == null || table.id().schema().equalsIgnoreCase(schema)))
              .toList();
      for (Predicate<Database.Table> better :
          List.<Predicate<Database.Table>>of(
              table ->
                  table.id().schema().equals(requireNonNullElse(schema, database.defaultSchema())),
              table -> table.id().name().equals(reference.name()))) {
        alike = alike.stream().anyMatch(better) ? alike.stream().filter(better).toList() : alike;
      }
      found.addAll(alike);
    }
    if (found.size() > 1) {
      throw new Fault.Usage(
          "'"
              + reference.name()
              + "' may be any of "
              + found.stream().map(this::name).toList()
              + ". Write it as one of those.");
    }
    return found.stream().findFirst();
  }

  private Region region(List<Needs.Reference> references, TableSchema columns) {
    TableSchema named = DuckTypes.NAMING.columns(columns, Set.of());
    return new Region.Any(
        references.stream()
            .map(reference -> new Pushdown(duck, reference, named).region())
            .toList());
  }

  /** One that is only listed gets no rows. */
  private void expose(String table, TableStore.Scan rows, Needs needs, int reads)
      throws SQLException {
    ScanFeed scan = new ScanFeed(rows, needs::mayRead, allocator);
    scans.add(scan);
    DuckTypes.check(scan.schema);
    String view = "tailrace_feed_" + feeds.size();
    feeds.add(
        ArrowFeed.register(
            duck, view, scan.schema, reads == 0 ? Collections.emptyIterator() : scan, allocator));
    boolean streams = reads == 1 && !needs.rereads();
    Sql.execute(
        duck,
        "create %s %s as select %s from %s"
            .formatted(
                streams ? "view" : "table",
                table,
                IntStream.range(0, scan.schema.size())
                    .mapToObj(
                        i ->
                            "cast(c"
                                + i
                                + " as "
                                + DuckTypes.sql(scan.schema.column(i))
                                + ") as "
                                + Sql.name(scan.schema.column(i).name()))
                    .collect(joining(", ")),
                view));
    if (!streams) {
      Sql.execute(duck, "drop view " + view);
    }
  }

  @Override
  public void close() throws SQLException {
    try {
      duck.close();
    } finally {
      feeds.forEach(ArrowFeed::release);
      scans.forEach(ScanFeed::close);
    }
  }
}
