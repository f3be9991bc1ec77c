package dev.tailrace.source.postgres;

import static java.util.stream.Collectors.joining;

import dev.tailrace.pipeline.store.Sql;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Values as text in a statement, to the server and back. */
final class TextRows {
  private TextRows() {}

  /**
   * A value as the log prints it. A cast to text may differ, and IS NULL is true for a row of
   * nulls.
   */
  static String printed(String value) {
    return "case when num_nonnulls(" + value + ") = 1 then concat(" + value + ") end";
  }

  /**
   * A table whose columns are the name with 0, 1 and so on after it, and then {@code n}, which
   * numbers the rows from 1.
   */
  static String of(
      String name, int columns, int rows, BiFunction<Integer, Integer, @Nullable String> cells) {
    return IntStream.range(0, columns)
            .mapToObj(
                column ->
                    IntStream.range(0, rows)
                        .mapToObj(
                            row ->
                                Optional.ofNullable(cells.apply(column, row))
                                    .map(Sql::literal)
                                    .orElse("null"))
                        .collect(joining(",", "array[", "]::text[]")))
            .collect(joining(", ", "unnest(", ") with ordinality " + name))
        + IntStream.range(0, columns)
            .mapToObj(column -> name + column)
            .collect(joining(", ", "(", ", n)"));
  }
}
