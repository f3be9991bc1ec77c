package dev.tailrace.pipeline.spool;

import dev.tailrace.pipeline.contract.ColumnMapping;
import dev.tailrace.pipeline.contract.LogRetention;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.transform.Planner;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How some changes were read, and what it takes to match their columns with those of another
 * version of the table.
 *
 * @param columns the lasting number of each column of the input; null for a table version that was
 *     made from the log's own account, which has none
 * @param parts those that the rows may be from; see {@link LogRetention.Ids}
 * @param assumed whether the table is known to have had this version only at the end
 * @param rules see {@link Planner#rulesDigest}
 * @param sinks those whose rules the changes went through; null for all
 * @param others the sinks that have the same changes in other layouts
 */
public record Layout(
    Shape shape,
    @Nullable List<Integer> columns,
    SortedSet<Long> parts,
    boolean assumed,
    String rules,
    @Nullable SortedSet<String> sinks,
    @Nullable SortedSet<String> others) {
  /** For a table that had this version throughout, or at least at the end. */
  public static Layout of(Shape shape, boolean assumed, Source source, Planner planner) {
    LogRetention.Ids anatomy = source.logRetention().orElseThrow().ids(shape);
    return new Layout(
        shape,
        anatomy.columns(),
        new TreeSet<>(anatomy.parts()),
        assumed,
        planner.rulesDigest(),
        null,
        null);
  }

  /**
   * For changes on the way from an earlier table version. See {@link Source.Follow#columnMapping}.
   */
  public static Layout of(
      Shape earlier, ColumnMapping columnMapping, Shape read, Source source, Planner planner) {
    LogRetention.Ids before = source.logRetention().orElseThrow().ids(earlier);
    LogRetention.Ids after = source.logRetention().orElseThrow().ids(read);
    return new Layout(
        read,
        Stream.concat(
                after.columns().stream(),
                ColumnMapping.dropped(columnMapping.origins(), earlier).stream()
                    .map(before.columns()::get))
            .toList(),
        Stream.concat(before.parts().stream(), after.parts().stream())
            .collect(Collectors.toCollection(TreeSet::new)),
        false,
        planner.rulesDigest(),
        null,
        null);
  }

  public static Layout asLogged(Shape shape, Planner planner) {
    return new Layout(shape, null, new TreeSet<>(), false, planner.rulesDigest(), null, null);
  }

  /** If its table {@link Shape#varies varies}, one for each version that some sinks get. */
  public List<Layout> bySink() {
    Map<Shape, SortedSet<String>> alike = new LinkedHashMap<>();
    shape
        .variants()
        .keySet()
        .forEach(
            sink ->
                shape
                    .forSink(sink)
                    .ifPresent(
                        own -> alike.computeIfAbsent(own, first -> new TreeSet<>()).add(sink)));
    return !shape.varies()
        ? List.of(this)
        : alike.entrySet().stream()
            .map(
                own ->
                    new Layout(
                        own.getKey(),
                        columns,
                        parts,
                        assumed,
                        rules,
                        own.getValue(),
                        alike.values().stream()
                            .filter(some -> !some.equals(own.getValue()))
                            .flatMap(Set::stream)
                            .collect(Collectors.toCollection(TreeSet::new))))
            .toList();
  }

  /** Whether a sink finds these changes in another layout, and so passes over this one. */
  public boolean isBeside(String sink) {
    return others != null && others.contains(sink);
  }

  /** Whether some sink reads both. */
  boolean meets(Layout other) {
    return sinks == null || other.sinks == null || !Collections.disjoint(sinks, other.sinks);
  }
}
