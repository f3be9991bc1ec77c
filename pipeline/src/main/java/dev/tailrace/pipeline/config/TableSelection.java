package dev.tailrace.pipeline.config;

import dev.tailrace.builder.TableId;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A pair of {@code tables} and {@code exclude}.
 *
 * @param tables null for every table
 */
public record TableSelection(@Nullable List<TablePattern> tables, List<TablePattern> exclude) {
  public static final TableSelection ALL = new TableSelection(null, List.of());

  public TableSelection {
    if (tables != null && tables.isEmpty()) {
      throw new IllegalArgumentException(
          "'tables' is empty; name a table, or leave the key out to take every table");
    }
  }

  public static TableSelection of(
      @Nullable List<TablePattern> tables, @Nullable List<TablePattern> exclude) {
    return new TableSelection(tables, Objects.requireNonNullElse(exclude, List.of()));
  }

  public Set<TableId> select(Collection<TableId> all, String defaultSchema) {
    Set<TableId> selected = new HashSet<>(tables == null ? all : List.of());
    Objects.requireNonNullElse(tables, List.<TablePattern>of())
        .forEach(pattern -> selected.addAll(pattern.select(all, defaultSchema)));
    exclude.forEach(pattern -> pattern.select(all, defaultSchema).forEach(selected::remove));
    return selected;
  }

  /** The names, as opposed to patterns, that no table has. */
  public List<TablePattern> unmatched(Collection<TableId> all, String defaultSchema) {
    return Stream.concat(Stream.ofNullable(tables).flatMap(List::stream), exclude.stream())
        .filter(pattern -> pattern.isName() && pattern.select(all, defaultSchema).isEmpty())
        .toList();
  }
}
