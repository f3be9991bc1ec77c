package dev.tailrace.pipeline.merge;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toCollection;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.contract.Fallback;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.transform.Widening;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the members that a merged table cannot take as they are now. A column keeps its type while
 * any member can have that; else it gets the one that most can. So it is with the key.
 */
final class Misfits {
  /** What tells the rows of a merged table apart. Only a mirror has {@code columns}. */
  record Key(String source, SortedSet<String> columns) {
    static Key of(String source, Shape shape, Mode mode) {
      TableSchema schema = shape.schema();
      return new Key(
          source,
          schema.key().stream()
              .filter(any -> mode == Mode.MIRROR)
              .map(i -> schema.column(i).name())
              .collect(toCollection(TreeSet::new)));
    }

    static Key of(TableSchema merged) {
      return new Key(
          merged.column(0).name(),
          merged.key().stream()
              .skip(1)
              .map(i -> merged.column(i).name())
              .collect(toCollection(TreeSet::new)));
    }

    @Override
    public String toString() {
      return columns.isEmpty()
          ? "the source column " + source + " and no key"
          : "the key (" + source + ", " + String.join(", ", columns) + ")";
    }
  }

  private final TableId merged;
  private final @Nullable Members stored;
  private final Function<TableId, Merges.Member> config;
  private final Mode mode;
  // Those that it has come first, and so are never pushed out by a new one.
  private final List<Shape> fitting;
  private final Map<TableId, String> found = new TreeMap<>();

  Misfits(
      TableId merged,
      @Nullable Members stored,
      List<Shape> members,
      Function<TableId, Merges.Member> config,
      Mode mode) {
    this.merged = merged;
    this.stored = stored;
    this.config = config;
    this.mode = mode;
    this.fitting =
        members.stream()
            .sorted(
                Comparator.comparing(
                    shape -> stored == null || !stored.all.containsKey(shape.table())))
            .collect(toCollection(ArrayList::new));
  }

  /** Each with the cause and the fix. */
  Map<TableId, String> find() {
    Map<String, TableId> values = new HashMap<>();
    refuse(
        shape -> {
          Merges.Member own = config.apply(shape.table());
          if (shape.schema().columns().stream()
              .anyMatch(column -> column.name().equalsIgnoreCase(own.column()))) {
            return "it has a column \"%s\", which is also the source column of %s. Give source_column another name, or that column a `rename`, and restart."
                .formatted(own.column(), merged);
          }
          TableId first = values.putIfAbsent(own.value(), shape.table());
          return first == null
              ? null
              : "its rows and those of %s would both have '%s' in the source column of %s. Give source_column a value with {schema} and {table}, and restart."
                  .formatted(first, own.value(), merged);
        });
    keys();
    Map<String, Map<ColumnSpec, List<TableId>>> columns = new LinkedHashMap<>();
    for (Shape shape : fitting) {
      shape
          .schema()
          .columns()
          .forEach(
              column ->
                  columns
                      .computeIfAbsent(column.name(), first -> new LinkedHashMap<>())
                      .computeIfAbsent(column, first -> new ArrayList<>())
                      .add(shape.table()));
    }
    columns.forEach(this::types);
    return found;
  }

  private void refuse(Function<Shape, @Nullable String> why) {
    fitting.forEach(shape -> found.compute(shape.table(), (table, none) -> why.apply(shape)));
    fitting.removeIf(shape -> found.containsKey(shape.table()));
  }

  private Key key(Shape shape) {
    return Key.of(config.apply(shape.table()).column(), shape, mode);
  }

  private void keys() {
    Map<Key, Long> counts =
        fitting.stream().collect(groupingBy(this::key, LinkedHashMap::new, Collectors.counting()));
    Key present = stored == null ? null : Key.of(stored.schema());
    if (counts.isEmpty()) {
      return;
    }
    Key wanted =
        (present != null
                && (counts.containsKey(present) || (mode == Mode.MIRROR && !isReplaceable())))
            ? present
            : Collections.max(counts.entrySet(), Map.Entry.comparingByValue()).getKey();
    refuse(
        shape ->
            key(shape).equals(wanted)
                ? null
                : "it has %s, and %s has %s. %s".formatted(key(shape), merged, wanted, fix()));
  }

  /** Another key takes a new table, so every member that has rows must be there to be copied. */
  private boolean isReplaceable() {
    Set<TableId> there = fitting.stream().map(Shape::table).collect(toSet());
    return stored == null
        || stored.all.entrySet().stream()
            .allMatch(
                each ->
                    there.contains(each.getKey())
                        || each.getValue().lost() != null
                        || each.getValue().stamp().rows() == 0);
  }

  private String fix() {
    return isReplaceable()
        ? "It goes on once all members agree."
        : "That has rows of members that can no longer be copied, so its key stays. To begin it anew, drop or rename it in the sink, and restart.";
  }

  private void types(String name, Map<ColumnSpec, List<TableId>> members) {
    int place = stored == null ? -1 : stored.schema().names().indexOf(name);
    ToLongFunction<ColumnSpec> holds =
        wide ->
            members.entrySet().stream()
                .filter(each -> Widening.widest(wide, Widening.shared(each.getKey())).isPresent())
                .mapToLong(each -> each.getValue().size())
                .sum();
    ColumnSpec present = place < 0 ? null : requireNonNull(stored).schema().column(place);
    boolean stays =
        present != null
            && (holds.applyAsLong(present) > 0
                || (requireNonNull(stored).schema().key().contains(place) && !isReplaceable()));
    ColumnSpec widest =
        stays
            ? requireNonNull(present)
            : Collections.max(
                members.keySet().stream().map(Widening::shared).distinct().toList(),
                Comparator.comparingLong(holds));
    for (Map.Entry<ColumnSpec, List<TableId>> each : members.entrySet()) {
      Optional<ColumnSpec> wider = Widening.widest(widest, Widening.shared(each.getKey()));
      if (wider.isEmpty()) {
        String why =
            "its column \"%s\" is %s, and in %s that is %s. No type holds both exactly. %s"
                .formatted(
                    name,
                    spelling(each.getKey()),
                    merged,
                    spelling(widest),
                    holds.applyAsLong(widest) == 0
                        ? fix()
                        : "It goes on once all members agree. Or "
                            + (isFallback(each.getKey())
                                ? "add 'on_unsupported_value: text' to the config"
                                : "give the column `as: text` for all of them")
                            + ", and restart.");
        each.getValue().forEach(table -> found.putIfAbsent(table, why));
      }
      widest = wider.orElse(widest);
    }
  }

  private static boolean isFallback(ColumnSpec column) {
    return Stream.of(Fallback.Form.values()).anyMatch(form -> form.isOf(column));
  }

  private static String spelling(ColumnSpec column) {
    String type =
        column.nativeType() != null
            ? column.nativeType().spelling()
            : column.type().kind() == Kind.STRING ? "text" : column.type().toString();
    return isFallback(column) ? type + " with a value that this type cannot hold" : type;
  }
}
