package dev.tailrace.source.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.Utf8;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.records.JsonValues;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/**
 * Each record is an object with a row. In a table with a key it replaces the row that has it, and a
 * record with no value deletes that row.
 */
final class PlainRecords implements RecordReader {
  private final TableSchema schema;
  private final JsonValues values;

  PlainRecords(Shape shape, List<ColumnSpec> declared) {
    this.schema = shape.input();
    this.values = new JsonValues(schema, declared, JsonValues.Dialect.PLAIN);
  }

  @Override
  public Change read(List<ConsumerRecord<byte[], byte[]>> records, int index) {
    ConsumerRecord<byte[], byte[]> record = records.get(index);
    boolean deletes = record.value() == null;
    return new Change(
        deletes ? Operation.DELETE : Operation.INSERT,
        values.of(deletes ? key(record.key()) : JsonValues.parse(record.value())),
        null,
        record.timestamp() * 1000,
        1);
  }

  /** An object with the key's columns; or, for a key of one, its bare text. */
  private JsonNode key(byte @Nullable [] key) {
    if (key == null || schema.key().isEmpty()) {
      throw new Fault.Unfit(
          "it has no value, which would delete a row, but "
              + (key == null ? "it has no key either." : "the topic is declared with no `key`."));
    }
    if (schema.key().size() > 1 || (key.length > 0 && key[0] == '{')) {
      return JsonValues.parse(key);
    }
    String name = schema.column(schema.key().get(0)).name();
    if (key.length > 0 && key[0] == '"') {
      return Json.MAPPER.createObjectNode().set(name, JsonValues.parse(key));
    }
    if (!Utf8.isValid(key, 0, key.length)) {
      throw new Fault.Unfit("its key is not text.");
    }
    return Json.MAPPER.createObjectNode().put(name, new String(key, UTF_8));
  }
}
