package dev.tailrace.source.debezium;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.records.ConnectValues;
import io.debezium.bean.StandardBeanNames;
import io.debezium.relational.RelationalDatabaseSchema;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.jspecify.annotations.Nullable;

/**
 * Starts the user's connector for each purpose: to list its tables, to copy one, or to follow the
 * log.
 */
final class Runs {
  private static final String TABLES_TO_COPY = "snapshot.include.collection.list";

  /**
   * A table as the connector has it.
   *
   * @param id the connector's name for it
   */
  record Table(String id, List<ColumnSpec> columns, List<String> key) {
    List<String> names() {
      return columns.stream().map(ColumnSpec::name).toList();
    }
  }

  /** A column that holds a value which the connector cannot convert. */
  record BadColumn(String table, String column) {
    private static final Pattern SAID =
        Pattern.compile("Failed to properly convert data value for '(.*)\\.([^.]*)' of type");

    static Optional<BadColumn> of(Throwable error) {
      return Task.says(error, SAID).map(found -> new BadColumn(found.group(1), found.group(2)));
    }

    Fault fault() {
      return new Fault.Unfit(
          "column \""
              + column
              + "\" holds a value that Debezium cannot convert, and would send as null. Correct the value, and run `tailrace resync`; or add the column to column.exclude.list.");
    }
  }

  private final DebeziumConnector.Config config;
  private final Connector.Context context;
  // A ConnectorLoader.
  private final ClassLoader loader = Runs.class.getClassLoader();
  private volatile boolean closed;
  private volatile boolean skipsSchemas;

  Runs(DebeziumConnector.Config config, Connector.Context context) {
    this.config = config;
    this.context = context;
  }

  private Task start(Map<String, String> properties, Mark.@Nullable Resume from) {
    try {
      return new Task(
          Class.forName(config.connector(), false, loader).asSubclass(SourceConnector.class),
          properties,
          from == null ? null : from.storedOffset(),
          from == null ? List.of() : from.history(),
          loader);
    } catch (ClassNotFoundException | ClassCastException | LinkageError e) {
      throw new Fault.Usage(
          "source.connector: no jar in "
              + context.plugins()
              + " has the connector "
              + config.connector()
              + ", or one that it needs is missing. Unpack the connector's plug-in archive there.");
    }
  }

  private Map<String, String> properties(boolean copies, boolean streams) {
    return Settings.of(config.properties(), context.pipeline(), copies, streams);
  }

  /**
   * Runs a snapshot of no rows. Some connectors skip one that asks for none, so those are asked for
   * the rows of no table.
   */
  private <T> T withoutRows(boolean streams, BiFunction<Task, SourceRecord, T> reader) {
    Map<String, String> properties = properties(skipsSchemas, streams);
    if (skipsSchemas) {
      properties.put(TABLES_TO_COPY, "(?!)");
    }
    try (Task task = start(properties, null)) {
      SourceRecord end = snapshot(task, record -> {});
      if (isNotice(end, "COMPLETED")) {
        return reader.apply(task, end);
      }
    }
    if (skipsSchemas) {
      throw new Fault.Usage(
          "source.connector: "
              + config.connector()
              + " takes no snapshots, so it has nothing to copy.");
    }
    skipsSchemas = true;
    return withoutRows(streams, reader);
  }

  Map<TableId, Table> tables() {
    return withoutRows(
        false,
        (task, end) -> {
          if (task.beans == null
              || !(task.beans.lookupByName(StandardBeanNames.DATABASE_SCHEMA, Object.class)
                  instanceof RelationalDatabaseSchema schema)) {
            throw new Fault.Usage(
                "source.connector: "
                    + config.connector()
                    + " is not one of Debezium's connectors for tables.");
          }
          Map<TableId, Table> tables = new HashMap<>();
          schema
              .tableIds()
              .forEach(
                  id ->
                      Optional.ofNullable(schema.schemaFor(id))
                          .ifPresent(
                              table ->
                                  tables.put(
                                      new TableId(
                                          requireNonNullElse(id.schema(), id.catalog()),
                                          id.table()),
                                      new Table(
                                          id.toString(),
                                          ConnectValues.columns(table.valueSchema()),
                                          key(table.keySchema())))));
          return tables;
        });
  }

  static List<String> key(@Nullable Schema schema) {
    return schema == null ? List.of() : ConnectValues.names(schema);
  }

  static TableId table(Struct envelope) {
    Struct source = envelope.getStruct("source");
    return new TableId(
        source.getString(source.schema().field("schema") == null ? "db" : "schema"),
        source.getString("table"));
  }

  /** Has the database begin to keep its log, and returns where that starts. */
  Mark.Resume begin() {
    return withoutRows(
        true, (task, end) -> new Mark.Resume(Task.Offset.of(end), List.copyOf(task.history)));
  }

  void copy(Table table, Consumer<Struct> rows) {
    Map<String, String> properties = properties(true, false);
    properties.put(TABLES_TO_COPY, Settings.literal(table.id()));
    try (Task task = start(properties, null)) {
      AtomicLong count = new AtomicLong();
      AtomicReference<@Nullable Object> scanned = new AtomicReference<>();
      var unused =
          snapshot(
              task,
              record -> {
                Optional.ofNullable(Task.change(record))
                    .ifPresent(
                        envelope -> {
                          count.incrementAndGet();
                          rows.accept(envelope.getStruct("after"));
                        });
                if (isNotice(record, "TABLE_SCAN_COMPLETED")) {
                  scanned.set(
                      ((Struct) record.value())
                          .getMap("additional_data")
                          .get("total_rows_scanned"));
                }
              });
      if (!count.toString().equals(scanned.get())) {
        throw new Fault.Transient(
            "the connector sent "
                + count
                + " rows of "
                + table.id()
                + ", and says that it read "
                + requireNonNullElse(scanned.get(), "none"));
      }
    } catch (Fault.Transient e) {
      throw BadColumn.of(e).map(BadColumn::fault).orElse(e);
    }
  }

  /** Shows the reader each record, and returns the notice that ends it. */
  private SourceRecord snapshot(Task task, Consumer<SourceRecord> reader) {
    while (!closed) {
      for (SourceRecord record : task.poll()) {
        if (isNotice(record, "COMPLETED") || isNotice(record, "SKIPPED")) {
          return record;
        }
        reader.accept(record);
      }
    }
    throw new Fault.Transient("The source was closed.");
  }

  private static boolean isNotice(SourceRecord record, String type) {
    return Settings.NOTICES.equals(record.topic())
        && type.equals(((Struct) record.value()).get("type"));
  }

  /** Leaving a column out changes no count, and lets the connector pass its bad value. */
  Task follow(Mark.Resume from, Collection<BadColumn> without) {
    Map<String, String> properties = properties(false, true);
    properties.put("snapshot.mode.configuration.based.snapshot.schema", "false");
    without.forEach(
        bad ->
            properties.merge(
                "column.exclude.list",
                Settings.literal(bad.table() + "." + bad.column()),
                (some, more) -> some + "," + more));
    return start(properties, from);
  }

  void close() {
    closed = true;
  }
}
