package dev.tailrace.source.mysql;

import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * A statement cut into words, names, dots, commas and parentheses, as under its session's sql_mode.
 *
 * @param tokens a quoted name is in backticks, so that none is taken for a keyword
 * @param garbled whether the tokens may not be those that the server saw
 */
record SqlText(List<String> tokens, boolean garbled) {
  static final SqlText GARBLED = new SqlText(List.of(), true);

  static final long ANSI_QUOTES = 1 << 2;
  static final long MSSQL = 1 << 10;
  static final long NO_BACKSLASH_ESCAPES = 1 << 20;

  private static final List<Pattern> TOKENS =
      IntStream.range(0, 8)
          .mapToObj(bits -> token((bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0))
          .toList();

  // Such a statement was parsed under one mode, and is logged with another.
  private static final Pattern OWN_MODE =
      Pattern.compile("(?is)\\bSET\\s+STATEMENT\\b.{0,1000}?sql_mode");

  private static Pattern token(boolean ansiQuotes, boolean brackets, boolean noEscapes) {
    return Pattern.compile(
        String.join(
            "|",
            "(?sd)/\\*M?!\\d*|/\\*.*?\\*/|(?:#|--[\\x00-\\x20])[^\\n]*",
            quoted('\'', !noEscapes),
            quoted('"', !noEscapes && !ansiQuotes),
            quoted('`', false) + (brackets ? "|\\[(?:[^]]++|]])*+]" : ""),
            "[\\w$\\P{ASCII}]++|[.,()'\"`]"));
  }

  private static String quoted(char quote, boolean escapes) {
    return (escapes ? "Q(?:[^Q\\\\]++|\\\\.|QQ)*+Q" : "Q(?:[^Q]++|QQ)*+Q").replace('Q', quote);
  }

  static SqlText of(String sql, long mode) {
    List<String> all =
        TOKENS
            .get(
                ((mode & ANSI_QUOTES) == 0 ? 0 : 1)
                    | ((mode & MSSQL) == 0 ? 0 : 2)
                    | ((mode & NO_BACKSLASH_ESCAPES) == 0 ? 0 : 4))
            .matcher(sql)
            .results()
            .map(MatchResult::group)
            .toList();
    if (all.contains("'")
        || all.contains("\"")
        || all.contains("`")
        || ((sql.contains("\\") || sql.contains("[")) && OWN_MODE.matcher(sql).find())) {
      return GARBLED;
    }
    // A prepared statement may have been parsed under ANSI_QUOTES, so "t" is always kept as a name.
    return new SqlText(
        all.stream()
            .filter(token -> "/#-'".indexOf(token.charAt(0)) < 0)
            .map(token -> "\"[".indexOf(token.charAt(0)) < 0 ? token : Sessions.name(inside(token)))
            .toList(),
        false);
  }

  static String unquoted(String token) {
    return token.startsWith("`") ? inside(token) : token;
  }

  private static String inside(String token) {
    String quote = token.substring(token.length() - 1);
    return token.substring(1, token.length() - 1).replace(quote + quote, quote);
  }
}
