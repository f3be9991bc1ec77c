package dev.tailrace.source.kafka;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.tailrace.records.ConnectValues;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/**
 * Holds Connect's values against the JSON that they were made of. Its converter does not: it makes
 * 0 of NaN and of any other word, 1 of 1.5, null of a number where text belongs, and cuts a large
 * number short.
 */
final class JsonForms {
  private static final Set<String> NOT_FINITE = Set.of("NaN", "Infinity", "-Infinity");

  private JsonForms() {}

  /**
   * The value, with its floats that are not finite put right. In a map they are refused.
   *
   * @param value null to have the JSON only checked
   * @throws IllegalArgumentException if the JSON does not have the form that its schema gives it
   */
  static @Nullable Object exact(Schema schema, JsonNode node, @Nullable Object value) {
    if (node.isNull() || node.isMissingNode()) {
      return value;
    }
    if ((value instanceof Float || value instanceof Double) && NOT_FINITE.contains(node.asText())) {
      return value instanceof Float
          ? (Object) Float.valueOf(node.asText())
          : Double.valueOf(node.asText());
    }
    if (!hasForm(schema, node)) {
      throw new IllegalArgumentException("a value does not match its schema");
    }
    return switch (schema.type()) {
      case STRUCT -> fields(schema, node, (Struct) value);
      case ARRAY ->
          IntStream.range(0, node.size())
              .<@Nullable Object>mapToObj(
                  i ->
                      exact(
                          schema.valueSchema(),
                          node.path(i),
                          value instanceof List<?> items ? items.get(i) : null))
              .toList();
      case MAP -> {
        // It is an object if its keys are strings, and otherwise an array of pairs.
        for (JsonNode entry : node) {
          exact(
              schema.keySchema(), node.isArray() ? entry.path(0) : MissingNode.getInstance(), null);
          exact(schema.valueSchema(), node.isArray() ? entry.path(1) : entry, null);
        }
        yield value;
      }
      default -> value;
    };
  }

  private static @Nullable Struct fields(Schema schema, JsonNode object, @Nullable Struct struct) {
    for (Field field : schema.fields()) {
      Object read = struct == null ? null : struct.getWithoutDefault(field.name());
      Object exact = exact(field.schema(), object.path(field.name()), read);
      if (struct != null && !Objects.equals(exact, read)) {
        struct.put(field, exact);
      }
    }
    return struct;
  }

  private static boolean hasForm(Schema schema, JsonNode node) {
    return switch (schema.type()) {
      case BOOLEAN -> node.isBoolean();
      case INT8 -> isWhole(node, Byte.MIN_VALUE);
      case INT16 -> isWhole(node, Short.MIN_VALUE);
      case INT32 -> isWhole(node, Integer.MIN_VALUE);
      case INT64 -> isWhole(node, Long.MIN_VALUE);
      case FLOAT32 -> node.isNumber() && Float.isFinite(node.floatValue());
      case FLOAT64 -> node.isNumber() && Double.isFinite(node.doubleValue());
      case STRING -> node.isTextual();
      case BYTES ->
          node.isTextual() || (Decimal.LOGICAL_NAME.equals(schema.name()) && isPrintable(node));
      case ARRAY -> node.isArray();
      case MAP -> node.isContainerNode();
      case STRUCT -> node.isObject();
    };
  }

  private static boolean isWhole(JsonNode node, long least) {
    return node.isIntegralNumber()
        && node.canConvertToLong()
        && node.longValue() >= least
        && node.longValue() <= ~least;
  }

  private static boolean isPrintable(JsonNode node) {
    return node.isNumber()
        && Math.abs((long) node.decimalValue().scale()) <= ConnectValues.MOST_DIGITS;
  }
}
