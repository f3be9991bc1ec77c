package dev.tailrace.pipeline.config;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.annotation.JsonCreator;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * A table's name, or a pattern for names, as users type it: {@code orders}, {@code public.*} or
 * {@code sales."Order Lines"}. Outside double quotes, {@code *} matches anything and letter case is
 * free.
 */
public final class TablePattern {
  private static final String PART = "(\"(?:[^\"]|\"\")++\"|[^.\"]++)";
  private static final Pattern FORM = Pattern.compile("(?:" + PART + "\\.)?" + PART);

  private record Name(String text, boolean quoted, Pattern loose) {
    static Name of(String typed) {
      if (typed.startsWith("\"")) {
        String text = typed.substring(1, typed.length() - 1).replace("\"\"", "\"");
        return new Name(text, true, Pattern.compile(text, Pattern.LITERAL));
      }
      String regex =
          Arrays.stream(typed.split("\\*+", -1)).map(Pattern::quote).collect(joining(".*"));
      return new Name(
          typed,
          false,
          Pattern.compile(regex, Pattern.CASE_INSENSITIVE | Pattern.UNICODE_CASE | Pattern.DOTALL));
    }

    boolean wild() {
      return !quoted && text.contains("*");
    }

    /** Whether some name matches both; and is this one, if it is given. */
    boolean meets(Name other, @Nullable String name) {
      if (name != null || !wild() || !other.wild()) {
        String one = name != null ? name : wild() ? other.text : text;
        return matches(one, false) && other.matches(one, false);
      }
      return agree(text, other.text)
          && agree(StringUtils.reverse(text), StringUtils.reverse(other.text));
    }

    /** Up to the first star of either. */
    private static boolean agree(String one, String other) {
      return one.regionMatches(true, 0, other, 0, Math.min(one.indexOf('*'), other.indexOf('*')));
    }

    boolean matches(String name, boolean exactly) {
      return (exactly && !wild()) ? text.equals(name) : loose.matcher(name).matches();
    }
  }

  private final String typed;
  private final @Nullable Name schema;
  private final Name name;

  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  public TablePattern(String typed) {
    this.typed = typed.strip();
    Matcher form = FORM.matcher(this.typed);
    if (!form.matches()) {
      throw new IllegalArgumentException(
          "'"
              + typed
              + "' is not a table name; write schema.table, with double quotes around a part that holds a dot");
    }
    this.schema = form.group(1) == null ? null : Name.of(form.group(1));
    this.name = Name.of(form.group(2));
  }

  /** For a command's argument. */
  public static TablePattern typed(String argument) {
    try {
      return new TablePattern(argument);
    } catch (IllegalArgumentException e) {
      throw new Fault.Usage(e.getMessage() + ".");
    }
  }

  /** Whether this names one table, as opposed to matching any number. */
  public boolean isName() {
    return !name.wild() && (schema == null || !schema.wild());
  }

  /** The table that this spells. */
  public TableId id(String defaultSchema) {
    return new TableId(schema == null ? defaultSchema : schema.text(), name.text());
  }

  /**
   * The tables that match. A table spelled just as typed hides those that differ only in case.
   *
   * @param defaultSchema where a name with no schema lives; null for every schema
   */
  public List<TableId> select(Collection<TableId> tables, @Nullable String defaultSchema) {
    List<TableId> exact = select(tables, defaultSchema, true);
    return exact.isEmpty() ? select(tables, defaultSchema, false) : exact;
  }

  private List<TableId> select(
      Collection<TableId> tables, @Nullable String defaultSchema, boolean exactly) {
    return tables.stream()
        .filter(table -> name.matches(table.name(), exactly))
        .filter(
            table ->
                schema != null
                    ? schema.matches(table.schema(), exactly)
                    : defaultSchema == null || defaultSchema.equals(table.schema()))
        .toList();
  }

  /** Whether it matches a table with no regard to others that differ only in letter case. */
  boolean spells(TableId table, String defaultSchema) {
    return !select(List.of(table), defaultSchema, true).isEmpty();
  }

  /** Whether some table could match both, whose name has the parts that are given. */
  boolean meets(
      TablePattern other, @Nullable String inSchema, @Nullable String named, String defaultSchema) {
    Name usual = new Name(defaultSchema, true, Pattern.compile(defaultSchema, Pattern.LITERAL));
    return name.meets(other.name, named)
        && requireNonNullElse(schema, usual)
            .meets(requireNonNullElse(other.schema, usual), inSchema);
  }

  /** Says that nothing matches, and what comes nearest. */
  public String noMatch(Collection<TableId> tables) {
    return "No table matches '"
        + typed
        + "'."
        + Nearest.hint(typed, tables.stream().map(TableId::toString).toList());
  }

  @Override
  public String toString() {
    return typed;
  }
}
