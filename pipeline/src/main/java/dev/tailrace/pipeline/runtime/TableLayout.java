package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.NativeType;
import dev.tailrace.pipeline.contract.Mapping;
import dev.tailrace.pipeline.contract.Shape;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One table's columns at the source and in each sink, and what the rules do to them. It has names
 * and types, and no values: not even those that {@code where} tests.
 */
public record TableLayout(List<Column> columns) {
  /**
   * One column, under its name at the source.
   *
   * @param type in the source's own terms; null for a column that only a sink still has
   * @param sinks by name, those whose last commit has it
   */
  public record Column(
      String name,
      @Nullable String type,
      boolean key,
      List<String> rules,
      Map<String, InSink> sinks) {}

  /** A column as a sink is given it. */
  public record InSink(String name, String type) {}

  /**
   * @param scanned null if the source does not serve the table now
   * @param stored by sink, the table version of its checkpoint
   */
  static TableLayout of(
      @Nullable Shape scanned, Map<String, Shape> stored, Set<String> ruledAsText) {
    Map<String, Column> columns = new LinkedHashMap<>();
    for (int i = 0; scanned != null && i < scanned.input().size(); i++) {
      ColumnSpec spec = scanned.input().column(i);
      NativeType own = spec.nativeType();
      columns.put(spec.name(), column(scanned, i, own == null ? type(spec) : own.spelling()));
      if (ruledAsText.contains(spec.name())) {
        requireNonNull(columns.get(spec.name())).rules().add(0, "as: text");
      }
    }
    stored.forEach(
        (sink, shape) -> {
          List<Mapping.Output> outputs = shape.outputs();
          for (int i = 0; i < outputs.size(); i++) {
            int input = outputs.get(i).column();
            ColumnSpec spec = shape.schema().column(i);
            columns
                .computeIfAbsent(
                    shape.input().column(input).name(), name -> column(shape, input, null))
                .sinks()
                .put(sink, new InSink(spec.name(), type(spec)));
          }
        });
    return new TableLayout(List.copyOf(columns.values()));
  }

  private static Column column(Shape shape, int input, @Nullable String type) {
    return new Column(
        shape.input().column(input).name(),
        type,
        shape.input().key().contains(input),
        rules(shape, input),
        new LinkedHashMap<>());
  }

  /** In the config's words. */
  private static List<String> rules(Shape shape, int input) {
    if (shape.varies()) {
      return shape.variants().keySet().stream()
          .flatMap(
              sink ->
                  shape.forSink(sink).map(own -> rules(own, input)).orElse(List.of("held")).stream()
                      .map(rule -> rule + " (" + sink + ")"))
          .collect(Collectors.toCollection(ArrayList::new));
    }
    List<String> rules = new ArrayList<>();
    int output = shape.outputs().stream().map(Mapping.Output::column).toList().indexOf(input);
    if (output < 0) {
      rules.add(shape.holds(input) ? "held" : "left out");
    } else {
      ColumnSpec result = shape.schema().column(output);
      Optional.ofNullable(shape.outputs().get(output).mask())
          .ifPresent(mask -> rules.add("mask: " + mask.name().toLowerCase(Locale.ROOT)));
      if (shape.casts(input)) {
        rules.add("as: " + type(result));
      }
      if (!result.name().equals(shape.input().column(input).name())) {
        rules.add("rename: " + result.name());
      }
    }
    if (shape.filters().stream().anyMatch(filter -> filter.column() == input)) {
      rules.add("tested by where");
    }
    return rules;
  }

  private static String type(ColumnSpec column) {
    return column.type() + (column.logical() == null ? "" : " (" + column.logical() + ")");
  }
}
