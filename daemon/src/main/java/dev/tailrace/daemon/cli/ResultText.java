package dev.tailrace.daemon.cli;

import static java.util.stream.Collectors.joining;

import dev.tailrace.pipeline.changelog.Csv;
import java.io.IOException;
import java.io.PrintWriter;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.apache.commons.csv.CSVPrinter;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Prints a query's result, whose values are all text. It stops once nobody reads on. */
final class ResultText {
  // A table's columns are as wide as these rows need.
  private static final int MEASURED_ROWS = 1000;
  private static final int WIDEST = 60;

  private final ResultSet rows;
  private final PrintWriter out;
  private final List<String> names = new ArrayList<>();
  private long count;

  ResultText(ResultSet rows, PrintWriter out) throws SQLException {
    this.rows = rows;
    this.out = out;
    for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
      names.add(rows.getMetaData().getColumnLabel(i));
    }
  }

  private @Nullable List<@Nullable String> next() throws SQLException {
    if ((count % MEASURED_ROWS == 0 && out.checkError()) || !rows.next()) {
      return null;
    }
    count++;
    List<@Nullable String> row = new ArrayList<>();
    for (int i = 1; i <= names.size(); i++) {
      row.add(rows.getString(i));
    }
    return row;
  }

  void printTable() throws SQLException {
    List<List<String>> first = new ArrayList<>(List.of(shown(new ArrayList<>(names))));
    for (var row = next(); row != null; row = first.size() <= MEASURED_ROWS ? next() : null) {
      first.add(shown(row));
    }
    int[] widths =
        IntStream.range(0, names.size())
            .map(
                i ->
                    Math.min(
                        WIDEST,
                        first.stream().mapToInt(row -> row.get(i).length()).max().orElseThrow()))
            .toArray();
    first.add(1, Arrays.stream(widths).mapToObj("-"::repeat).toList());
    first.forEach(row -> printRow(row, widths));
    for (var row = count < MEASURED_ROWS ? null : next(); row != null; row = next()) {
      printRow(shown(row), widths);
    }
    out.printf(Locale.ROOT, "(%,d %s)%n", count, count == 1 ? "row" : "rows");
  }

  private static List<String> shown(List<@Nullable String> row) {
    return row.stream().map(cell -> cell == null ? "NULL" : StatusText.plain(cell)).toList();
  }

  private void printRow(List<String> row, int[] widths) {
    out.print(
        IntStream.range(0, row.size())
            .mapToObj(i -> StringUtils.rightPad(row.get(i), i + 1 < row.size() ? widths[i] : 0))
            .collect(joining("  ", "", "\n")));
  }

  void printCsv() throws SQLException, IOException {
    CSVPrinter csv = new CSVPrinter(out, Csv.FORMAT);
    csv.printRecord(names.stream().map(Csv::escape));
    for (var row = next(); row != null; row = next()) {
      csv.printRecord(
          row.stream()
              .map(
                  cell ->
                      (cell == null || cell.matches("-(\\d+\\.?\\d*(e[+-]?\\d+)?|inf|infinity)"))
                          ? cell
                          : Csv.escape(cell)));
    }
  }

  void printLines() throws SQLException {
    for (var row = next(); row != null; row = next()) {
      out.print(row.get(0) + "\n");
    }
  }
}
