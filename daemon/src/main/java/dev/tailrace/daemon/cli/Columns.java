package dev.tailrace.daemon.cli;

import static java.util.stream.Collectors.joining;

import java.io.PrintWriter;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;

/** Prints rows of text in columns. */
final class Columns {
  private Columns() {}

  /**
   * @param sides for each column, {@code <} or {@code >}: the side that its cells keep to
   */
  static void print(String sides, List<List<String>> rows, PrintWriter out) {
    int[] widths =
        IntStream.range(0, sides.length())
            .map(column -> rows.stream().mapToInt(row -> row.get(column).length()).max().orElse(0))
            .toArray();
    for (List<String> row : rows) {
      out.println(
          IntStream.range(0, widths.length)
              .mapToObj(
                  i ->
                      sides.charAt(i) == '<'
                          ? StringUtils.rightPad(row.get(i), widths[i])
                          : StringUtils.leftPad(row.get(i), widths[i]))
              .map(StatusText::plain)
              .collect(joining("  "))
              .stripTrailing());
    }
  }
}
