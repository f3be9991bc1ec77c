package dev.tailrace.daemon.config;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.config.ConfigKey;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Json;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.time.Duration;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The JSON Schema of a pipeline's file, made from the records that it is bound to. */
public final class ConfigSchema {
  private ConfigSchema() {}

  public static String text() {
    ObjectNode root =
        Json.MAPPER
            .createObjectNode()
            .put("$schema", "http://json-schema.org/draft-07/schema#")
            .put("title", "Tailrace pipeline");
    root.setAll(section(ConfigLoader.Root.class));
    root.withArrayProperty("required").add("sinks");
    ObjectNode keys = root.withObjectProperty("properties");
    keys.withObjectProperty("source")
        .setAll(byType(Connector.OfSource.class, ConfigLoader.SourceKeys.class));
    keys.withObjectProperty("sinks")
        .setAll(mapping(byType(Connector.OfSink.class, ConfigLoader.SinkKeys.class)));
    ObjectNode table = section(TableKeys.SHARED.toArray(Class<?>[]::new));
    table
        .withObjectProperty("properties")
        .withObjectProperty("sinks")
        .setAll(mapping(section(TableKeys.OF_SINK.toArray(Class<?>[]::new))));
    keys.withObjectProperty("tables").setAll(mapping(table));
    return root.toPrettyString() + "\n";
  }

  /**
   * As conditions, since an editor explains a mistake better then than when all of several choices
   * fail.
   */
  private static ObjectNode byType(Class<?> kind, Class<?> shared) {
    SortedMap<String, Class<?>> types = configTypes(kind);
    ObjectNode schema = ofType("object");
    schema.putArray("required").add("type");
    ObjectNode choice = described(requireNonNull(YamlFile.keys(shared).get("type")));
    types.keySet().forEach(choice.putArray("enum")::add);
    schema.putObject("properties").set("type", choice);
    types.forEach(
        (type, config) -> {
          ObjectNode rule = schema.withArrayProperty("allOf").addObject();
          rule.putObject("if").putObject("properties").putObject("type").put("const", type);
          rule.set("then", section(shared, config));
        });
    return schema;
  }

  /** The config record of each installed connector of a kind, by its {@code type}. */
  static SortedMap<String, Class<?>> configTypes(Class<?> kind) {
    SortedMap<String, Class<?>> types = new TreeMap<>();
    for (Object connector : ServiceLoader.load(kind)) {
      types.put(((Connector<?>) connector).type(), ((Connector<?>) connector).configType());
    }
    return types;
  }

  /** A connector from elsewhere need not describe its keys. */
  private static ObjectNode described(RecordComponent component) {
    ObjectNode schema = Json.MAPPER.createObjectNode();
    ConfigKey key = component.getAnnotation(ConfigKey.class);
    return key == null
        ? schema
        : schema.put(
            "description",
            key.value()
                + (key.byDefault().isEmpty() ? "" : " If left out: " + key.byDefault() + "."));
  }

  private static ObjectNode section(Class<?>... records) {
    ObjectNode schema = ofType("object").put("additionalProperties", false);
    for (Class<?> record : records) {
      YamlFile.keys(record)
          .forEach(
              (key, component) -> {
                schema
                    .withObjectProperty("properties")
                    .set(key, described(component).setAll(of(component.getGenericType())));
                if (YamlFile.isRequired(component)) {
                  schema.withArrayProperty("required").add(key);
                }
              });
    }
    return schema;
  }

  private static ObjectNode of(java.lang.reflect.Type type) {
    if (type instanceof ParameterizedType generic) {
      java.lang.reflect.Type[] of = generic.getActualTypeArguments();
      if (generic.getRawType() == Map.class) {
        return of[1] == String.class
            ? either(mapping(of(of[1])), ofType("string"))
            : mapping(of(of[1]));
      }
      return either(ofType("array").set("items", of(of[0])), of(of[0]));
    }
    Class<?> plain = (Class<?>) type;
    ObjectNode schema = Json.MAPPER.createObjectNode();
    if (plain == org.snakeyaml.engine.v2.nodes.Node.class) {
      return schema;
    }
    if (YamlFile.isSection(plain)) {
      return section(plain);
    }
    if (plain.isEnum()) {
      Scalars.names(plain.getEnumConstants()).stream()
          .flatMap(name -> Stream.of(name, name.replace('-', '_')))
          .distinct()
          .forEach(schema.putArray("enum")::add);
      return either(schema, variable());
    }
    if (plain == Boolean.class || plain == Integer.class) {
      return either(ofType(plain == Boolean.class ? "boolean" : "integer"), variable());
    }
    schema.putArray("type").add("string").add("number").add("boolean");
    if (plain == Duration.class || plain == ByteSize.class) {
      schema.putArray("examples").add(plain == Duration.class ? "10s" : "512MB");
    }
    return schema;
  }

  private static ObjectNode variable() {
    return ofType("string").put("pattern", "\\$\\{");
  }

  private static ObjectNode mapping(ObjectNode values) {
    return ofType("object").set("additionalProperties", values);
  }

  private static ObjectNode either(ObjectNode one, ObjectNode other) {
    ObjectNode schema = Json.MAPPER.createObjectNode();
    schema.putArray("anyOf").add(one).add(other);
    return schema;
  }

  private static ObjectNode ofType(String type) {
    return Json.MAPPER.createObjectNode().put("type", type);
  }
}
