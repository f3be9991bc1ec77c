package dev.tailrace.pipeline.transform;

import dev.tailrace.pipeline.contract.Mapping;
import dev.tailrace.pipeline.contract.Shape;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Finds what a change of the rules hides that a sink has already got. */
public final class Exposures {
  private Exposures() {}

  /** In words for the user; empty if the later shape hides nothing more. */
  public static List<String> between(Shape earlier, Shape later) {
    Mapping mapping = later.mapping();
    if (mapping == null || earlier.equals(later)) {
      return List.of();
    }
    List<String> before = names(earlier, column -> true);
    List<String> shown = names(earlier, earlier::shows);
    // A column that is gone may be one of the others under a new name.
    boolean renamed = !names(later, column -> true).containsAll(shown);
    Stream<String> columns =
        names(
                later,
                column ->
                    !later.shows(column) && (!later.holds(column) || stays(earlier, later, column)))
            .stream()
            .filter(name -> shown.contains(name) || (renamed && !before.contains(name)))
            .map(Exposures::column);
    return Stream.concat(
            columns,
            conditions(earlier).containsAll(conditions(later))
                ? Stream.empty()
                : Stream.of("rows outside `where`"))
        .toList();
  }

  /** A held column may also be a new one that has taken a dropped one's name. */
  private static boolean stays(Shape earlier, Shape later, int column) {
    return column < earlier.input().size()
        && earlier.input().column(column).name().equals(later.input().column(column).name());
  }

  static String column(String name) {
    return "column \"" + name + "\"";
  }

  private static List<String> names(Shape shape, IntPredicate filter) {
    return IntStream.range(0, shape.input().size())
        .filter(filter)
        .mapToObj(column -> shape.input().column(column).name())
        .toList();
  }

  private static List<String> conditions(Shape shape) {
    return Stream.ofNullable(shape.mapping())
        .flatMap(mapping -> mapping.filters().stream())
        .map(Mapping.Filter::condition)
        .toList();
  }
}
