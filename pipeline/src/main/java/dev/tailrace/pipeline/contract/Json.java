package dev.tailrace.pipeline.contract;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.tailrace.builder.Position;
import java.util.HexFormat;
import java.util.function.Function;

/** The text form of stored records. Each has a top-level {@code version}. */
public final class Json {
  public static final ObjectMapper MAPPER =
      JsonMapper.builder()
          .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
          .defaultPropertyInclusion(
              JsonInclude.Value.construct(JsonInclude.Include.NON_NULL, JsonInclude.Include.ALWAYS))
          .build();

  private Json() {}

  public static String write(Object value) {
    try {
      return MAPPER.writeValueAsString(value);
    } catch (JsonProcessingException e) {
      throw new IllegalStateException(e);
    }
  }

  public static <T> T read(String text, int version, Class<T> type) {
    return read(text, version, version, type);
  }

  /** For a record whose earlier versions lack only what may be absent. */
  public static <T> T read(String text, int oldest, int version, Class<T> type) {
    try {
      JsonNode tree = MAPPER.readTree(text);
      int found = tree.path("version").asInt();
      if (found < oldest || found > version) {
        throw new Fault.Fatal(
            "A stored %s record has format version %d, and this Tailrace reads version %d. Run the release that wrote it, or a later one."
                .formatted(type.getSimpleName(), found, version));
      }
      return MAPPER.treeToValue(tree, type);
    } catch (JsonProcessingException e) {
      throw new Fault.Fatal(
          "A stored %s record is damaged: %s. Restore it, or point the sink at a new place."
              .formatted(type.getSimpleName(), e.getOriginalMessage()),
          e);
    }
  }

  /** A position's bytes in hexadecimal. */
  public static String text(Position position) {
    return HexFormat.of().formatHex(position.bytes());
  }

  /** Reads what {@link #text} gave, as its source does. */
  public static Position position(String text, Function<byte[], Position> positions) {
    return positions.apply(HexFormat.of().parseHex(text));
  }

  /** For text that is known to be JSON. */
  public static JsonNode tree(String text) {
    try {
      return MAPPER.readTree(text);
    } catch (JsonProcessingException e) {
      throw new IllegalArgumentException(e);
    }
  }
}
