package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.transform.Move;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/** Reads where RENAME TABLE and ALTER TABLE take values. */
final class LoggedMoves {
  private final LoggedStatement statement;
  private final Set<TableId> catalog;
  private final List<Move> moves = new ArrayList<>();

  private LoggedMoves(LoggedStatement statement, Set<TableId> catalog) {
    this.statement = statement;
    this.catalog = catalog;
  }

  /**
   * @param catalog the names of all tables, for their letter case
   */
  static List<Move> of(LoggedStatement statement, Set<TableId> catalog) {
    LoggedMoves reader = new LoggedMoves(statement, catalog);
    if (statement.renamesTables()) {
      reader.rename(statement.clauses());
    } else {
      statement.altered().ifPresent(reader::alter);
    }
    return reader.moves;
  }

  private static String words(List<String> tokens) {
    return String.join(" ", tokens).toUpperCase(Locale.ROOT);
  }

  private Optional<TableId> table(List<String> tokens, int at) {
    return statement.table(tokens, at).map(this::spelling);
  }

  private TableId spelling(TableId written) {
    return !statement.foldsCase()
        ? written
        : catalog.stream()
            .filter(table -> table.toString().equalsIgnoreCase(written.toString()))
            .findFirst()
            .orElse(
                new TableId(
                    written.schema().toLowerCase(Locale.ROOT),
                    written.name().toLowerCase(Locale.ROOT)));
  }

  /** The place after a keyword, which may not be a part of a name. */
  private static int after(List<String> tokens, String keyword) {
    for (int at = 1; at < tokens.size(); at++) {
      if (tokens.get(at).equalsIgnoreCase(keyword) && !tokens.get(at - 1).equals(".")) {
        return at + 1;
      }
    }
    return tokens.size();
  }

  /** A name that a table has only within the statement gets nothing. */
  private void rename(List<List<String>> pairs) {
    Map<TableId, TableId> origins = new LinkedHashMap<>();
    for (List<String> pair : pairs) {
      table(pair, 0)
          .ifPresent(
              from ->
                  table(pair, after(pair, "TO"))
                      .ifPresent(
                          to -> origins.put(to, requireNonNullElse(origins.remove(from), from))));
    }
    origins.forEach((to, from) -> renamed(from, to));
  }

  /** pt-online-schema-change and gh-ost rebuild a table under such a name. */
  private void renamed(TableId from, TableId to) {
    boolean rebuilt = from.name().matches("_+" + Pattern.quote(to.name()) + "_(new|gho)");
    moves.add(new Move.Rows(from, to, !rebuilt));
  }

  private void alter(TableId written) {
    TableId table = spelling(written);
    Map<String, String> renamed = new HashMap<>();
    Map<String, List<String>> computed = new HashMap<>();
    Set<String> touched = new HashSet<>();
    moves.add(new Move.Columns(table, renamed, computed, touched));
    for (List<String> given : statement.clauses()) {
      List<String> clause = withoutWait(given);
      String words = words(clause);
      List<String> names =
          clause.stream()
              .skip(words.matches("(?s)\\w+ COLUMN .*") ? 2 : 1)
              .map(SqlText::unquoted)
              .toList();
      if (words.matches("(?s)RENAME COLUMN .*") && names.size() == 3) {
        renamed.put(names.get(0), names.get(2));
      } else if (words.matches("(?s)RENAME (?!INDEX |KEY ).*")) {
        table(clause, words.matches("(?s)RENAME (TO|AS) .*") ? 2 : 1)
            .ifPresent(to -> renamed(table, to));
      } else if (words.matches("(?s)(EXCHANGE PARTITION|CONVERT PARTITION|CONVERT TABLE) .*")) {
        table(clause, after(clause, "TABLE")).ifPresent(other -> partition(words, table, other));
      } else if (words.matches("(?s)(ADD|CHANGE|MODIFY|DROP) .*") && !names.isEmpty()) {
        boolean changes = words.startsWith("CHANGE ") && names.size() > 1;
        if (changes) {
          renamed.put(names.get(0), names.get(1));
        }
        if (words.matches("(?s)DROP .*|.* (FIRST|AFTER .*)")) {
          touched.add(names.get(0));
        }
        if (!words.startsWith("DROP ")) {
          computed.put(names.get(changes ? 1 : 0), inputs(clause));
        }
      }
    }
  }

  /** The words of a column's expression or default, without the column that it comes after. */
  private static List<String> inputs(List<String> definition) {
    return definition.stream()
        .skip(Math.min(after(definition, "AS"), after(definition, "DEFAULT")))
        .takeWhile(token -> !token.equalsIgnoreCase("AFTER"))
        .map(SqlText::unquoted)
        .toList();
  }

  /** MariaDB takes a time-out before the first clause. */
  private static List<String> withoutWait(List<String> clause) {
    String words = words(clause);
    return clause.subList(
        words.startsWith("NOWAIT ") ? 1 : words.startsWith("WAIT ") ? 2 : 0, clause.size());
  }

  private void partition(String words, TableId table, TableId other) {
    if (!words.startsWith("CONVERT TABLE")) {
      moves.add(new Move.Rows(table, other, false));
    }
    if (!words.startsWith("CONVERT PARTITION")) {
      moves.add(new Move.Rows(other, table, false));
    }
  }
}
