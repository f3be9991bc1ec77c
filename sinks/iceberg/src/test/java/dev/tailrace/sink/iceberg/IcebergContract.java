package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.SharedSink;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.testkit.SharedSinkContract;
import dev.tailrace.testkit.SinkContract;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.CloseableIterable;
import org.junit.jupiter.api.AutoClose;

/** The contract on a {@link Site}. */
abstract class IcebergContract extends SinkContract implements SharedSinkContract {
  @Override
  public SharedSink worker() {
    return (SharedSink) create("test");
  }

  @AutoClose Site site = new Site();

  @Override
  protected Sink create(Connector.Feed feed, Connector.Context context) {
    return site.create(folder, feed, context);
  }

  Table table() {
    return site.table();
  }

  static <T> List<T> all(CloseableIterable<T> items) {
    return Site.all(items);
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
    return Optional.of(Site.rows(IcebergGenerics.read(table())));
  }
}
