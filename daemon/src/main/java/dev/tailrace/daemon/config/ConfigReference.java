package dev.tailrace.daemon.config;

import dev.tailrace.pipeline.config.ConfigKey;
import dev.tailrace.pipeline.contract.Connector;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.util.LinkedHashMap;
import java.util.Map;

/** The manual's page of config keys, made from the records that a file is bound to. */
public final class ConfigReference {
  private static final String OPENING =
      """
      # Config keys

      Look up any key of a pipeline's file here. [Config](config.md) explains the file's syntax, secrets and table names.
      A dot stands for nesting, and `NAME` for a name that you choose. So `copy.parallelism` is written:

      ```yaml
      copy:
        parallelism: 2
      ```

      A nested key that says *Required* is needed only if you give its parent.

      <!-- Made by `bin/tailrace schema --markdown`. To change it, edit the @ConfigKey annotations. -->
      """;

  private final StringBuilder page = new StringBuilder(OPENING);

  private ConfigReference() {}

  public static String text() {
    ConfigReference reference = new ConfigReference();
    reference.table("Top level", "", ConfigLoader.Root.class);
    reference.table("Every source", "source.", ConfigLoader.SourceKeys.class);
    reference.tablesByType("Source: ", "source.", Connector.OfSource.class);
    reference.table("Every sink", "sinks.NAME.", ConfigLoader.SinkKeys.class);
    reference.tablesByType("Sink: ", "sinks.NAME.", Connector.OfSink.class);
    reference.table("Tables", "tables.PATTERN.", TableKeys.SHARED.toArray(Class<?>[]::new));
    return reference.page.toString();
  }

  /** Types that share a record share a table. */
  private void tablesByType(String heading, String parent, Class<?> kind) {
    Map<Class<?>, String> types = new LinkedHashMap<>();
    ConfigSchema.configTypes(kind)
        .forEach((type, record) -> types.merge(record, type, (one, other) -> one + ", " + other));
    types.forEach(
        (record, names) -> {
          if (!YamlFile.keys(record).isEmpty()) {
            table(heading + names, parent, record);
          }
        });
  }

  private void table(String heading, String parent, Class<?>... records) {
    page.append("\n## ").append(heading).append("\n\n");
    if (!parent.isEmpty()) {
      page.append("Under `").append(parent, 0, parent.length() - 1).append("`:\n\n");
    }
    page.append("| Key | Default | Meaning |\n|---|---|---|\n");
    for (Class<?> record : records) {
      rows("", record);
    }
  }

  private void rows(String prefix, Class<?> record) {
    YamlFile.keys(record)
        .forEach(
            (key, component) -> {
              row(prefix + key, component);
              if (YamlFile.isSection(component.getType())) {
                rows(prefix + key + ".", component.getType());
              } else if (component.getType() == Map.class
                  && component.getGenericType() instanceof ParameterizedType map
                  && map.getActualTypeArguments()[1] instanceof Class<?> value
                  && YamlFile.isSection(value)) {
                rows(prefix + key + ".NAME.", value);
              }
            });
  }

  private void row(String name, RecordComponent component) {
    ConfigKey key = component.getAnnotation(ConfigKey.class);
    String byDefault = key == null ? "" : key.byDefault();
    String meaning =
        key == null ? "" : key.value() + (key.see().isEmpty() ? "" : " [More](" + key.see() + ")");
    page.append(
        "| `%s` | %s | %s |\n"
            .formatted(name, YamlFile.isRequired(component) ? "Required" : byDefault, meaning));
  }
}
