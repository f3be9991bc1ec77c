package dev.tailrace.source.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.pipeline.contract.ObjectRows;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.records.DeclaredType;
import dev.tailrace.records.JsonValues;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.bson.BsonDocument;
import org.bson.BsonValue;
import org.bson.json.JsonMode;
import org.bson.json.JsonWriterSettings;
import org.jspecify.annotations.Nullable;

/**
 * Makes a collection's documents into rows: {@code _id}, and either the whole as JSON or the
 * declared columns.
 */
final class Documents {
  private static final String ID = "_id";
  private static final JsonWriterSettings RELAXED =
      JsonWriterSettings.builder().outputMode(JsonMode.RELAXED).build();
  private static final Pattern LIKE_ANOTHER_ID =
      Pattern.compile("(?s)[0-9a-f]{24}|true|false|null|-?\\d+(\\.\\d+)?([eE][+-]?\\d+)?|[{\"].*");

  private final Shape shape;
  private final @Nullable JsonValues declared;
  private final boolean declaresId;

  Documents(Shape shape, @Nullable Map<String, DeclaredType> columns) {
    this.shape = shape;
    this.declared =
        columns == null
            ? null
            : new JsonValues(shape.input(), columns(columns), JsonValues.Dialect.EXTENDED);
    this.declaresId = columns != null && columns.containsKey(ID);
  }

  /** The first is the key. */
  static List<ColumnSpec> columns(@Nullable Map<String, DeclaredType> declared) {
    List<ColumnSpec> columns =
        new ArrayList<>(
            declared == null
                ? List.of(ColumnSpec.of("document", LogicalType.JSON))
                : DeclaredType.columns(declared));
    ColumnSpec id =
        columns.stream()
            .filter(column -> column.name().equals(ID))
            .findFirst()
            .orElse(ColumnSpec.of(ID, Kind.STRING));
    columns.remove(id);
    columns.add(0, id);
    return columns;
  }

  /** A document with only its {@code _id}, from the key of a record. */
  static BsonDocument ofKey(SourceRecord record) {
    return BsonDocument.parse("{\"_id\": " + ((Struct) record.key()).getString("id") + "}");
  }

  ObjectRows.Cells of(BsonDocument document) {
    String json = document.toJson(RELAXED);
    ObjectRows.Cells fields =
        declared == null ? column -> json : declared.of(JsonValues.parse(json.getBytes(UTF_8)));
    return column ->
        (column == 0 && !declaresId) ? id(requireNonNull(document.get(ID))) : fields.get(column);
  }

  Shape shape() {
    return shape;
  }

  /**
   * An ObjectId's digits, a string itself, or else JSON. A string that could be taken for one of
   * the others keeps its quotes.
   */
  private static String id(BsonValue id) {
    if (id.isObjectId()) {
      return id.asObjectId().getValue().toHexString();
    }
    if (id.isString() && !LIKE_ANOTHER_ID.matcher(id.asString().getValue()).matches()) {
      return id.asString().getValue();
    }
    String json = new BsonDocument("", id).toJson(RELAXED);
    return json.substring("{\"\": ".length(), json.length() - 1);
  }
}
