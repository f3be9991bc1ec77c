package dev.tailrace.pipeline.config;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.JsonCreator;
import dev.tailrace.builder.TableId;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The entries of {@code tables:} that have {@code into}. The tables that they match are the
 * <i>members</i> of merged tables.
 *
 * @param entries of those that match a table, the last counts
 */
public record Merges(List<Entry> entries) {
  public static final Merges NONE = new Merges(List.of());

  /** One of them. Each part of the name {@code into} is a {@link Template}. */
  public record Entry(TablePattern pattern, TablePattern into, String column, Template value) {
    private TableId target(String defaultSchema) {
      return into.id(defaultSchema.isEmpty() ? "public" : defaultSchema);
    }
  }

  /**
   * Where one table's rows go.
   *
   * @param column the source column
   * @param value what that holds in them
   */
  public record Member(TableId into, String column, String value) {}

  /** Text in which {@code {schema}} and {@code {table}} stand for the parts of a member's name. */
  public record Template(String text) {
    private static final Pattern PLACEHOLDER = Pattern.compile("\\{\\s*([^{}]*?)\\s*}");

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public Template {
      text =
          PLACEHOLDER
              .matcher(text)
              .replaceAll(
                  found -> {
                    if (!found.group(1).matches("(?i)schema|table")) {
                      throw new IllegalArgumentException(
                          "'"
                              + found.group()
                              + "' is no placeholder; write {schema} or {table}. A MySQL database is a {schema}");
                    }
                    return "{" + found.group(1).toLowerCase(Locale.ROOT) + "}";
                  });
    }

    String of(TableId member) {
      return PLACEHOLDER
          .matcher(text)
          .replaceAll(
              found ->
                  Matcher.quoteReplacement(
                      found.group(1).equals("schema") ? member.schema() : member.name()));
    }

    /** What the placeholders must be for it to give this, if it can. */
    private Optional<Map<String, String>> solve(String result) {
      List<String> names =
          PLACEHOLDER.matcher(text).results().map(found -> found.group(1)).toList();
      Matcher parts =
          Pattern.compile(
                  Stream.of(PLACEHOLDER.split(text, -1))
                      .map(Pattern::quote)
                      .collect(joining("(.*)")),
                  Pattern.DOTALL)
              .matcher(result);
      if (!parts.matches()) {
        return Optional.empty();
      }
      // Two of them may share the text in several ways.
      return Optional.of(names.size() == 1 ? Map.of(names.get(0), parts.group(1)) : Map.of());
    }
  }

  public Optional<Member> of(TableId table, String defaultSchema) {
    return entries.stream()
        .filter(entry -> !entry.pattern.select(List.of(table), defaultSchema).isEmpty())
        .reduce((earlier, later) -> later)
        .map(
            entry -> {
              TableId into = entry.target(defaultSchema);
              return new Member(
                  new TableId(
                      new Template(into.schema()).of(table), new Template(into.name()).of(table)),
                  entry.column,
                  entry.value.of(table));
            });
  }

  /** The table that holds this one's rows: a merged one, or itself. */
  public TableId into(TableId table, String defaultSchema) {
    return of(table, defaultSchema).map(Member::into).orElse(table);
  }

  /** Whether a pattern could match a member of a merged table, be there such a member or not. */
  public boolean mayHave(TableId merged, TablePattern pattern, String defaultSchema) {
    return entries.stream()
        .anyMatch(
            entry -> {
              TableId into = entry.target(defaultSchema);
              Map<String, String> known = new HashMap<>();
              List<Optional<Map<String, String>>> parts =
                  List.of(
                      new Template(into.schema()).solve(merged.schema()),
                      new Template(into.name()).solve(merged.name()));
              parts.forEach(part -> part.ifPresent(known::putAll));
              return parts.stream().allMatch(Optional::isPresent)
                  && entry.pattern.meets(
                      pattern, known.get("schema"), known.get("table"), defaultSchema);
            });
  }
}
