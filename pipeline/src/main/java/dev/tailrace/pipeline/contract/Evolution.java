package dev.tailrace.pipeline.contract;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchCodec;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * How a sink's table changes in place. A type may change to a wider number, from any type to its
 * text, or to another native type of the same values.
 *
 * <p>A mirror loses the columns that have no heir. A changelog keeps them, and renames one out of
 * the way if its name is wanted.
 */
public final class Evolution {
  private final TableSchema from;
  private final TableSchema to;
  private final List<Integer> origins;
  private final List<Integer> filled;
  private final byte[] fills;

  /**
   * Takes for each later column its place among the earlier ones, or -1; and one row, of which the
   * cells of added columns count. The caller keeps that.
   */
  public Evolution(
      TableSchema from,
      TableSchema to,
      List<Integer> origins,
      Batch earlierRow,
      BufferAllocator allocator) {
    this.from = from;
    this.to = to;
    this.origins = origins;
    this.filled =
        IntStream.range(0, to.size())
            .filter(i -> origins.get(i) < 0 && earlierRow.column(i).isPresent(0))
            .boxed()
            .toList();
    try (Batch row = earlierRow.view().compact(allocator)) {
      this.fills = BatchCodec.encode(row);
    }
  }

  private Evolution(Evolution same, TableSchema from, TableSchema to) {
    this.from = from;
    this.to = to;
    this.origins = same.origins;
    this.filled = same.filled;
    this.fills = same.fills;
  }

  /** The same, between the same columns under other names. */
  public Evolution between(TableSchema earlier, TableSchema later) {
    return new Evolution(this, earlier, later);
  }

  public TableSchema from() {
    return from;
  }

  public TableSchema to() {
    return to;
  }

  /** For each later column its place among the earlier ones, or -1. */
  public List<Integer> origins() {
    return origins;
  }

  /** What a later column was before, or null if it is added. */
  public @Nullable ColumnSpec origin(int column) {
    return origins.get(column) < 0 ? null : from.column(origins.get(column));
  }

  /** The new names, by the earlier ones. */
  public Map<String, String> renamed() {
    Map<String, String> names = new LinkedHashMap<>();
    for (int i = 0; i < to.size(); i++) {
      ColumnSpec origin = origin(i);
      if (origin != null && !origin.name().equals(to.column(i).name())) {
        names.put(origin.name(), to.column(i).name());
      }
    }
    return names;
  }

  /** The added columns in which earlier rows have a value. */
  public List<Integer> filled() {
    return filled;
  }

  /** One row that has those values. The caller releases it. */
  public Batch fills(BufferAllocator allocator) {
    return BatchCodec.decode(
        fills,
        position -> {
          throw new AssertionError("the row has no position");
        },
        allocator);
  }

  /** Whether a later column is the text of an earlier one. */
  public boolean prints(int column) {
    ColumnSpec origin = origin(column);
    return origin != null
        && origin.type().kind() != Kind.STRING
        && to.column(column).type().kind() == Kind.STRING;
  }

  /**
   * Whether a lake's files must have it anew: as text, as another kind of number, or printed since
   * it is {@link Fallback.Form#UNREADABLE}.
   */
  public boolean convertsInLake(int column) {
    ColumnSpec origin = origin(column);
    ColumnSpec later = to.column(column);
    return origin != null
        && (origin.type().kind() != later.type().kind()
            || origin.type().scale() != later.type().scale()
            || (Fallback.Form.UNREADABLE.isOf(later) && !Fallback.Form.UNREADABLE.isOf(origin)));
  }

  /** Whether the rows that are there may get values which they did not have. */
  public boolean changesValues() {
    return !filled.isEmpty() || IntStream.range(0, to.size()).anyMatch(this::convertsInLake);
  }

  /** A column of a table is renamed, or with no new name dropped. */
  public record Edit(String from, @Nullable String to) {}

  /**
   * What gives the columns that stay their later names, and frees the names of the added ones, one
   * column at a time.
   *
   * @param present the names that the table has
   * @param fold makes names equal that the sink takes for one
   * @throws Fault.Stale if the table lacks a column that is to stay
   */
  public List<Edit> edits(Collection<String> present, Mode mode, UnaryOperator<String> fold) {
    Set<String> staying =
        origins.stream()
            .filter(origin -> origin >= 0)
            .map(origin -> from.column(origin).name())
            .collect(toSet());
    if (!present.containsAll(staying)) {
      throw new Fault.Stale("another program changed the columns of the sink's table");
    }
    Set<String> wanted = to.names().stream().map(fold).collect(toSet());
    Set<String> taken = new HashSet<>(wanted);
    present.forEach(name -> taken.add(fold.apply(name)));
    UnaryOperator<String> free =
        name -> ChangeRows.retiredName(name, other -> !taken.add(fold.apply(other)));
    List<Edit> edits = new ArrayList<>();
    for (String name : new TreeSet<>(present)) {
      if (!staying.contains(name) && mode == Mode.MIRROR && from.names().contains(name)) {
        edits.add(new Edit(name, null));
      } else if (!staying.contains(name) && wanted.contains(fold.apply(name))) {
        edits.add(new Edit(name, free.apply(name)));
      }
    }
    // By way of other names, since two columns may swap theirs.
    List<Edit> last = new ArrayList<>();
    renamed()
        .forEach(
            (before, after) -> {
              String between = free.apply("renamed");
              edits.add(new Edit(before, between));
              last.add(new Edit(between, after));
            });
    edits.addAll(last);
    return edits;
  }
}
