package dev.tailrace.source.mysql;

import dev.tailrace.builder.TableId;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * What a statement in the log does to a table's rows or columns. Whatever is not known to be
 * harmless counts as a change to every table that it names.
 */
final class LoggedStatement {
  enum Effect {
    NONE,
    TRUNCATE,
    CHANGE
  }

  private static final Pattern TOKEN =
      Pattern.compile(
          "(?s)/\\*M?!\\d*|/\\*.*?\\*/|(?:#|--\\s)[^\\n]*|'(?:[^'\\\\]++|\\\\.)*+'|`(?:[^`]++|``)*+`|\"(?:[^\"\\\\]++|\\\\.|\"\")*+\"|[\\w$\\P{ASCII}]++|[.,()]");
  private static final Set<String> HARMLESS =
      Set.of("ANALYZE", "OPTIMIZE", "GRANT", "REVOKE", "FLUSH", "SAVEPOINT", "RELEASE", "SET");
  private static final Set<String> OTHER_OBJECTS =
      Set.of(
          "VIEW",
          "TRIGGER",
          "PROCEDURE",
          "FUNCTION",
          "EVENT",
          "USER",
          "ROLE",
          "INDEX",
          "TEMPORARY",
          "SERVER",
          "PACKAGE");
  private static final Set<String> OBJECTS = Set.of("TABLE", "TABLES", "DATABASE", "SCHEMA");
  private static final Set<String> BEFORE_A_TABLE = Set.of("TABLE", "RENAME", "TO", "AS");
  private static final Set<String> NOISE = Set.of("IF", "NOT", "EXISTS");

  private static final Pattern INDEX_CLAUSES =
      Pattern.compile(
          "(?:(?:ADD (?:UNIQUE |FULLTEXT |SPATIAL )?|DROP |RENAME |ALTER )(?:INDEX|KEY) [^,]*|ADD UNIQUE [^,]*|(?:ALGORITHM|LOCK|AUTO_INCREMENT|COMMENT|DISABLE KEYS|ENABLE KEYS)\\b[^,]*)");

  private final String database;
  private final boolean foldsCase;
  private final boolean conditional;
  // Names keep their quotes, so that none is taken for a keyword.
  private final List<String> tokens;
  private final List<String> words;

  LoggedStatement(BinlogEvent.Query query, boolean foldsCase) {
    List<String> all =
        TOKEN
            .matcher(query.sql())
            .results()
            .map(MatchResult::group)
            .filter(
                token ->
                    "/#-'".indexOf(token.charAt(0)) < 0
                        && !NOISE.contains(token.toUpperCase(Locale.ROOT)))
            .toList();
    List<String> upper = all.stream().map(token -> token.toUpperCase(Locale.ROOT)).toList();
    int start =
        (upper.size() > 1 && upper.subList(0, 2).equals(List.of("SET", "STATEMENT")))
            ? upper.indexOf("FOR") + 1
            : 0;
    this.database = query.database();
    this.foldsCase = foldsCase;
    this.conditional = query.sql().toUpperCase(Locale.ROOT).contains("EXISTS");
    this.tokens = all.subList(start, all.size());
    this.words = upper.subList(start, all.size());
  }

  String verb() {
    return word(0);
  }

  boolean defines() {
    return Set.of("CREATE", "ALTER", "DROP", "RENAME").contains(verb());
  }

  private String word(int at) {
    return at < words.size() ? words.get(at) : "";
  }

  Effect on(TableId table) {
    if (HARMLESS.contains(verb())) {
      return Effect.NONE;
    }
    if (verb().equals("TRUNCATE")) {
      return names(word(1).equals("TABLE") ? 2 : 1, table) ? Effect.TRUNCATE : Effect.NONE;
    }
    return (defines() ? redefines(table) : namesAnywhere(table)) ? Effect.CHANGE : Effect.NONE;
  }

  /**
   * The tokens of each clause, if this is a plain ALTER TABLE of the table. Names keep their
   * quotes, and strings, IF, NOT and EXISTS are left out.
   */
  Optional<List<List<String>>> clauses(TableId table) {
    int object = word(1).equals("ONLINE") ? 2 : 1;
    if (!verb().equals("ALTER") || !word(object).equals("TABLE") || !names(object + 1, table)) {
      return Optional.empty();
    }
    List<List<String>> clauses = new ArrayList<>(List.of(new ArrayList<>()));
    for (int at = object + (word(object + 2).equals(".") ? 4 : 2), depth = 0;
        at < words.size();
        at++) {
      depth += word(at).equals("(") ? 1 : word(at).equals(")") ? -1 : 0;
      if (depth == 0 && word(at).equals(",")) {
        clauses.add(new ArrayList<>());
      } else {
        clauses.get(clauses.size() - 1).add(tokens.get(at));
      }
    }
    return Optional.of(clauses);
  }

  /** Whether it may have IF EXISTS or IF NOT EXISTS. */
  boolean isConditional() {
    return conditional;
  }

  static String unquoted(String token) {
    String quote = token.substring(0, 1);
    return "`\"".contains(quote)
        ? token.substring(1, token.length() - 1).replace(quote + quote, quote)
        : token;
  }

  private boolean redefines(TableId table) {
    int object =
        IntStream.range(0, words.size())
            .filter(at -> OBJECTS.contains(word(at)) || OTHER_OBJECTS.contains(word(at)))
            .findFirst()
            .orElse(0);
    if (OTHER_OBJECTS.contains(word(object))) {
      return word(object).equals("INDEX") && words.contains("`PRIMARY`") && namesAnywhere(table);
    }
    boolean keepsWhatIsThere =
        verb().equals("CREATE") && !words.subList(0, object).contains("REPLACE");
    if (word(object).equals("DATABASE") || word(object).equals("SCHEMA")) {
      return !keepsWhatIsThere && !verb().equals("ALTER") && same(object + 1, table.schema());
    }
    if (verb().equals("CREATE")) {
      return !keepsWhatIsThere && names(object + 1, table);
    }
    if (!verb().equals("ALTER")) {
      return namesAnywhere(table);
    }
    // With IGNORE, a new unique index deletes rows.
    return IntStream.range(0, words.size())
            .anyMatch(at -> BEFORE_A_TABLE.contains(word(at)) && names(at + 1, table))
        && (words.subList(0, object).contains("IGNORE")
            || !onlyIndexes(object + (word(object + 2).equals(".") ? 4 : 2)));
  }

  private boolean onlyIndexes(int from) {
    StringBuilder clauses = new StringBuilder();
    int depth = 0;
    for (int at = from; at < words.size(); at++) {
      depth += word(at).equals("(") ? 1 : word(at).equals(")") ? -1 : 0;
      clauses.append(
          depth > 0 ? "" : word(at).matches("[`\"](?!PRIMARY).*") ? "name " : word(at) + " ");
    }
    return !clauses.toString().matches(".*(PRIMARY|PARTITION).*")
        && Pattern.compile(" , ").splitAsStream(clauses).allMatch(INDEX_CLAUSES.asMatchPredicate());
  }

  private boolean namesAnywhere(TableId table) {
    return IntStream.range(1, words.size())
        .anyMatch(at -> !word(at - 1).equals(".") && names(at, table));
  }

  private boolean names(int at, TableId table) {
    return word(at + 1).equals(".")
        ? same(at, table.schema()) && same(at + 2, table.name())
        : same(database, table.schema()) && same(at, table.name());
  }

  private boolean same(int at, String name) {
    return at < tokens.size() && same(unquoted(tokens.get(at)), name);
  }

  private boolean same(String written, String name) {
    return foldsCase ? written.equalsIgnoreCase(name) : written.equals(name);
  }
}
