package dev.tailrace.pipeline.merge;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.keys.KeyTable;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.transform.Widening;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes changes of the rows that a merged mirror has of some members: to remove them, or to move
 * their values.
 */
final class StoredRows implements AutoCloseable {
  @SuppressWarnings("ArrayRecordComponent") // Two are never compared.
  private record Rewrite(MergedRows.Cell[] cells, @Nullable Batch fills) {}

  /** The merged table is damaged, and not just one member's rows. */
  static final class Unreadable extends RuntimeException {
    Unreadable(Fault.Stale cause) {
      super(cause.getMessage(), cause);
    }
  }

  private final MergedTable table;
  private final Members before;
  private final TableSchema after;
  private final List<Integer> origins;
  // A row as the table has it once its columns have changed.
  private final MergedRows.Cell[] unchanged;
  // By the member's value.
  private final Map<String, Rewrite> rewrites = new TreeMap<>();

  /** Takes for each of the table's later columns its place before, or -1. */
  StoredRows(MergedTable table, Members before, TableSchema after, List<Integer> origins) {
    this.table = table;
    this.before = before;
    this.after = after;
    this.origins = origins;
    this.unchanged =
        IntStream.range(0, after.size())
            .mapToObj(i -> cell(origins.get(i), i))
            .toArray(MergedRows.Cell[]::new);
  }

  private MergedRows.Cell cell(int from, int to) {
    return from < 0
        ? MergedRows.Cell.NULL
        : MergedRows.Cell.of(from, before.schema().column(from).type(), after.column(to).type());
  }

  void remove(Set<String> values, MergedRows out) {
    boolean keyed = !after.key().isEmpty();
    each(
        values,
        column -> !keyed || before.schema().key().contains(column),
        out,
        (cells, row, member) ->
            out.change(
                keyed ? Operation.DELETE_IF_PRESENT : Operation.DELETE,
                null,
                unchanged,
                cells,
                row));
  }

  /** Notes a member for {@link #rewrite}, unless its rows are right as they are. */
  void evolve(Members.Member earlier, Members.Member later, Evolution evolution) {
    List<String> oldNames = before.schema().names();
    List<String> places = evolution.to().names().stream().map(later::place).toList();
    Set<Integer> had = earlier.places().map(oldNames::indexOf).collect(toSet());
    Batch fills = evolution.fills(table.context().allocator());
    MergedRows.Cell[] cells = unchanged.clone();
    boolean moves = false;
    for (int i = 1; i < after.size(); i++) {
      int own = places.indexOf(after.column(i).name());
      ColumnSpec origin = own < 0 ? null : evolution.origin(own);
      int from = origin == null ? -1 : oldNames.indexOf(earlier.place(origin.name()));
      if (origin != null
          && evolution.prints(own)
          && before.schema().column(from).type().scale() != origin.type().scale()) {
        fills.close();
        throw new Fault.Stale(
            "column \""
                + origin.name()
                + "\" became text, and its merged table has it with more digits");
      }
      DataType type = after.column(i).type();
      boolean filled = evolution.filled().contains(own);
      cells[i] =
          filled
              ? (any, row, out) -> Widening.write(fills.column(own), 0, type, out)
              : cell(from, i);
      moves |= filled || (from != origins.get(i) && (from >= 0 || had.contains(origins.get(i))));
    }
    if (moves) {
      rewrites.put(earlier.value(), new Rewrite(cells, fills));
    } else {
      fills.close();
    }
  }

  /**
   * Notes a member for {@link #rewrite}, whose rows are to have null in all columns that it lacks.
   */
  void keepOnly(Members.Member member) {
    List<String> places = member.places().toList();
    rewrites.put(
        member.value(),
        new Rewrite(
            IntStream.range(0, after.size())
                .mapToObj(
                    i ->
                        (i == 0 || places.contains(after.column(i).name()))
                            ? unchanged[i]
                            : MergedRows.Cell.NULL)
                .toArray(MergedRows.Cell[]::new),
            null));
  }

  void rewrite(MergedRows out) {
    List<Rewrite> byNumber = List.copyOf(rewrites.values());
    each(
        rewrites.keySet(),
        column -> true,
        out,
        (cells, row, member) ->
            out.change(
                Operation.UPDATE,
                after.key().isEmpty() ? unchanged : null,
                byNumber.get(member).cells,
                cells,
                row));
  }

  @FunctionalInterface
  private interface Visitor {
    /**
     * @param member its place among the values
     */
    void visit(List<Column> cells, int row, int member);
  }

  private void each(Set<String> values, IntPredicate wanted, MergedRows out, Visitor visitor) {
    if (values.isEmpty()) {
      return;
    }
    try (TableStore.Scan scan = table.sink().scan(table.id, MemberScan.region(values))) {
      if (!scan.stamp().equals(before.stamp)) {
        throw new Fault.Transient(
            table.id + " is not as this pipeline left it, so another daemon may be writing to it");
      }
      KeyTable numbers = MemberScan.numbers(values, table);
      for (int part = 0; part < scan.parts(); part++) {
        MemberScan.read(
            scan,
            part,
            wanted,
            table.context(),
            batch -> {
              for (int row = 0; row < batch.rows(); row++) {
                if (numbers.hasRow(batch.columns(), MemberScan.SOURCE, row)) {
                  visitor.visit(
                      batch.columns(),
                      row,
                      numbers.numberOfRow(batch.columns(), MemberScan.SOURCE, row));
                }
              }
              out.flush();
            });
      }
    } catch (Fault.Stale e) {
      throw new Unreadable(e);
    } catch (ArithmeticException | IllegalArgumentException e) {
      throw MemberScan.tooWide();
    }
  }

  @Override
  public void close() {
    rewrites.values().stream()
        .flatMap(rewrite -> Stream.ofNullable(rewrite.fills))
        .forEach(Batch::close);
  }
}
