package dev.tailrace.pipeline.merge;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.keys.KeyTable;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** One member's rows of a merged mirror, in its own columns. */
final class MemberScan implements TableStore.Scan {
  /** The place of the source column. */
  static final int[] SOURCE = {0};

  private final MergedTable table;
  private final TableStore.Scan merged;
  private final Members.Member member;
  // For each of the member's columns, its place in the merged table.
  private final List<Integer> places;

  /** Takes over the scan. */
  MemberScan(MergedTable table, TableStore.Scan merged, Members.Member member) {
    this.table = table;
    this.merged = merged;
    this.member = member;
    this.places = member.places().map(merged.schema().names()::indexOf).toList();
  }

  static Region region(Collection<String> values) {
    return new Region.Test(0, Condition.Operator.IN, List.copyOf(values));
  }

  /** Numbers some values of the source column, in order. */
  static KeyTable numbers(Collection<String> values, MergedTable table) {
    KeyTable numbers = new KeyTable();
    TableSchema column = new TableSchema(List.of(ColumnSpec.of("value", Kind.STRING)), List.of());
    try (Batch all =
        Batch.fromRows(
            table.id,
            column,
            values.stream().map(List::of).toList(),
            table.context().allocator())) {
      for (int row = 0; row < all.rows(); row++) {
        var unused = numbers.numberOfRow(all.columns(), SOURCE, row);
      }
    }
    return numbers;
  }

  /** Shows a taker the batches of one part of any scan. */
  static void read(
      TableStore.Scan scan,
      int part,
      IntPredicate wanted,
      Connector.Context context,
      Consumer<Batch> taker) {
    try (Builder rows =
        new Builder(
            scan.stamp().shape().table(),
            Part.STREAM,
            scan.schema(),
            new BatchLimits(BatchLimits.DEFAULT.maxRows(), Math.max(1, context.bufferBytes() / 2)),
            BatchPool.none(context.allocator()),
            batch -> {
              taker.accept(batch);
              batch.close();
            })) {
      scan.read(part, wanted, rows);
      rows.flush();
    }
  }

  static Fault tooWide() {
    return new Fault.Stale("a row of it has a value that the type of its column lacks");
  }

  @Override
  public Stamp stamp() {
    return member.stamp();
  }

  @Override
  public int parts() {
    return member.lost() == null ? merged.parts() : 0;
  }

  @Override
  public void read(int part, IntPredicate wanted, RowWriter out) {
    KeyTable own = numbers(List.of(member.value()), table);
    MergedRows.Cell[] cells =
        IntStream.range(0, places.size())
            .mapToObj(
                i ->
                    MergedRows.Cell.of(
                        places.get(i),
                        merged.schema().column(places.get(i)).type(),
                        schema().column(i).type()))
            .toArray(MergedRows.Cell[]::new);
    read(
        merged,
        part,
        column -> column == 0 || (places.contains(column) && wanted.test(places.indexOf(column))),
        table.context(),
        batch -> {
          for (int row = 0; row < batch.rows(); row++) {
            if (own.hasRow(batch.columns(), SOURCE, row)) {
              try {
                MergedRows.Cell.write(cells, batch.columns(), row, out);
              } catch (ArithmeticException | IllegalArgumentException e) {
                throw tooWide();
              }
              out.endRow();
            }
          }
        });
  }

  @Override
  public void trust() {
    // So that the next commit learns of what others wrote, and doubts the members that were not
    // compared.
    table.forget();
    merged.trust();
  }

  @Override
  public void close() {
    merged.close();
  }
}
