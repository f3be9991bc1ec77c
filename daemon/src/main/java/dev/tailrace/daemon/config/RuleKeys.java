package dev.tailrace.daemon.config;

import com.fasterxml.jackson.annotation.JsonCreator;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.config.ConfigKey;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.config.TypeName;
import java.time.DateTimeException;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.SequenceNode;
import org.snakeyaml.engine.v2.nodes.Tag;

/** The rules under {@code tables:}. */
final class RuleKeys {
  record OfTables(
      @ConfigKey(
              value = "Rules for single columns, each under the column's name.",
              see = "rules.md#columns")
          @Nullable Map<String, OfColumn> columns,
      @ConfigKey(value = "The only columns that the sinks get.", byDefault = "All columns")
          @Nullable List<String> only,
      @ConfigKey(
              value = "A filter: the sinks get only the rows that pass its test for each column.",
              byDefault = "All rows",
              see = "rules.md#rows")
          @Nullable Node where,
      @ConfigKey(
              value = "`hold` or `include`, for this table's new columns.",
              byDefault = "The top-level `new_columns`")
          Rules.@Nullable Admission newColumns) {
    OfTables {
      if (only != null && only.isEmpty()) {
        throw new IllegalArgumentException(
            "'only' is empty; name the columns to keep, or leave the key out");
      }
    }
  }

  record OfColumn(
      @ConfigKey(value = "Whether to leave the column out.", byDefault = "`false`")
          @Nullable Boolean drop,
      @ConfigKey(
              "`hash` replaces each value with a keyed hash, `redact` with a fixed text, and `nullify` with null.")
          Rules.@Nullable Mask mask,
      @ConfigKey("The column's name in the sinks.") @Nullable String rename,
      @ConfigKey(
              value = "Another type for the column, such as `text` or `decimal(38, 15)`.",
              see = "rules.md#types")
          @Nullable TypeName as,
      @ConfigKey(
              "With `as: timestamptz`, the time zone that the source's timestamps are in, such as `Europe/Berlin`.")
          @Nullable Zone zone,
      @ConfigKey(
              value =
                  "`clamp` turns `infinity` into the end of the year 9999, and `-infinity` into the start of the year 1.",
              byDefault = "`keep`",
              see = "rules.md#infinity")
          @Nullable Infinity infinity) {
    OfColumn {
      if (rename != null && (rename.isBlank() || rename.contains("\0"))) {
        throw new IllegalArgumentException("'rename' needs a name");
      }
      if ((zone != null) != (as != null && as.spec("").type().utc())) {
        throw new IllegalArgumentException(
            "'as: timestamptz' and 'zone' go together, like {as: timestamptz, zone: Europe/Berlin}");
      }
    }
  }

  enum Infinity {
    KEEP,
    CLAMP
  }

  record Zone(String text) {
    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    Zone {
      var unused = id(text);
    }

    ZoneId id() {
      return id(text);
    }

    private static ZoneId id(String text) {
      String typed = text.strip();
      try {
        return ZoneId.of(
            ZoneId.getAvailableZoneIds().stream()
                .filter(typed::equalsIgnoreCase)
                .findFirst()
                .orElse(typed));
      } catch (DateTimeException e) {
        throw new IllegalArgumentException(
            "'" + text + "' is not a time zone; write one like Europe/Berlin, UTC or +05:30", e);
      }
    }
  }

  private RuleKeys() {}

  static Rules.OfTables read(
      YamlFile yaml,
      TablePattern pattern,
      OfTables keys,
      Node node,
      String where,
      Rules.@Nullable Secret secret) {
    Map<String, Rules.OfColumn> columns = new LinkedHashMap<>();
    Objects.requireNonNullElse(keys.columns(), Map.<String, OfColumn>of())
        .forEach(
            (name, column) -> {
              if (column.mask() == Rules.Mask.HASH && secret == null) {
                throw yaml.mistake(
                    node,
                    where
                        + ".columns."
                        + name
                        + ": a hash needs a key, or anyone could try likely values. Add 'mask_secret: ${MASK_SECRET}' at the top level, and keep that secret.");
              }
              columns.put(
                  name,
                  new Rules.OfColumn(
                      Boolean.TRUE.equals(column.drop()),
                      column.mask(),
                      column.rename(),
                      column.as(),
                      column.zone() == null ? null : column.zone().id(),
                      column.infinity() == Infinity.CLAMP));
            });
    Map<String, Condition> conditions = new LinkedHashMap<>();
    if (keys.where() != null) {
      yaml.nodes(keys.where(), where + ".where")
          .forEach(
              (column, value) ->
                  conditions.put(column, condition(yaml, value, where + ".where." + column)));
    }
    return new Rules.OfTables(pattern, columns, keys.only(), conditions, keys.newColumns());
  }

  /** A value, null, a list of them, or operators with theirs. */
  private static Condition condition(YamlFile yaml, Node node, String where) {
    if (!(node instanceof MappingNode)) {
      return new Condition(
          List.of(new Condition.Test(Condition.Operator.IN, values(yaml, node, where))));
    }
    List<Condition.Test> tests = new ArrayList<>();
    yaml.nodes(node, where)
        .forEach(
            (key, value) -> {
              Condition.Operator operator =
                  yaml.scalar(key, value, where, Condition.Operator.class);
              List<@Nullable String> values = values(yaml, value, where + "." + key);
              if (operator != Condition.Operator.IN
                  && operator != Condition.Operator.NOT
                  && (values.size() > 1 || values.get(0) == null)) {
                throw yaml.mistake(
                    value, where + "." + key + " takes one value, which is not null.");
              }
              tests.add(new Condition.Test(operator, values));
            });
    return new Condition(tests);
  }

  private static List<@Nullable String> values(YamlFile yaml, Node node, String where) {
    List<@Nullable String> values = new ArrayList<>();
    for (Node item : node instanceof SequenceNode list ? list.getValue() : List.of(node)) {
      String text = yaml.text(item, where);
      if (item.getTag().equals(Tag.NULL) && text.isEmpty()) {
        throw yaml.mistake(item, where + " has no value. Give one, or write null.");
      }
      values.add(item.getTag().equals(Tag.NULL) ? null : text);
    }
    if (values.isEmpty()) {
      throw yaml.mistake(node, where + " is an empty list. Give it a value.");
    }
    return values;
  }
}
