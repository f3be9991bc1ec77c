package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.testkit.SinkContract;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.StreamSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.junit.jupiter.api.AfterEach;

/** The contract on a warehouse. Everything is read back by Iceberg's own reader. */
abstract class IcebergContract extends SinkContract {
  private JdbcCatalog catalog;

  @Override
  protected Sink create(Connector.Feed feed, Connector.Context context) {
    return new IcebergSink(folder.resolve("lake"), feed.mode(), context);
  }

  @AfterEach
  void closeCatalog() {
    if (catalog != null) {
      catalog.close();
    }
  }

  Table table() {
    if (catalog == null) {
      catalog = new JdbcCatalog(properties -> new HadoopFileIO(new Configuration()), null, false);
      catalog.initialize(
          "tailrace",
          Map.of(
              "uri",
              "jdbc:sqlite:" + folder.resolve("lake/catalog.db"),
              "warehouse",
              folder.resolve("lake").toString()));
    }
    return catalog.loadTable(TableIdentifier.of("public", "t"));
  }

  static <T> List<T> all(CloseableIterable<T> items) {
    try (items) {
      return StreamSupport.stream(items.spliterator(), false).toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  protected Optional<List<Map<?, ?>>> readValues(TableSchema columns, String since) {
    return Optional.of(
        all(IcebergGenerics.read(table()).build()).stream()
            .<Map<?, ?>>map(row -> (Map<?, ?>) withMaps(row))
            .toList());
  }

  /** With a map by field name in the place of each record. */
  private static Object withMaps(Object value) {
    Map<Object, Object> parts = new LinkedHashMap<>();
    if (value instanceof Record record) {
      record
          .struct()
          .fields()
          .forEach(field -> parts.put(field.name(), withMaps(record.getField(field.name()))));
    } else if (value instanceof Map<?, ?> map) {
      map.forEach((key, mapped) -> parts.put(withMaps(key), withMaps(mapped)));
    } else {
      return value instanceof List<?> list
          ? list.stream().map(IcebergContract::withMaps).toList()
          : value;
    }
    return parts;
  }

  @Override
  protected Optional<List<Map<String, String>>> read() {
    Table table = table();
    return Optional.of(
        all(IcebergGenerics.read(table).build()).stream()
            .map(
                row -> {
                  Map<String, String> cells = new HashMap<>();
                  table
                      .schema()
                      .columns()
                      .forEach(
                          field ->
                              cells.put(
                                  field.name(),
                                  Objects.toString(row.getField(field.name()), null)));
                  return cells;
                })
            .toList());
  }
}
