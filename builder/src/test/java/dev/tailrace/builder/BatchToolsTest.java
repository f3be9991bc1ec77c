package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.RandomRows.Row;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.junit.jupiter.api.Test;

/** Each tool against a list of rows, over random schemas. */
class BatchToolsTest extends Fixture {
  private static final int SEEDS = 150;

  private RandomRows rows;
  private Random random;
  private TableSchema schema;
  private List<Row> model;
  private BatchView view;

  private void forEachSeed(boolean marks, Runnable check) {
    for (int seed = 0; seed < SEEDS; seed++) {
      rows = new RandomRows(seed);
      random = rows.random;
      schema = rows.schema();
      model = rows.changes(schema, marks);
      view = own(RandomRows.batch(schema, model, allocator)).view();
      try {
        check.run();
        assertAgrees();
      } catch (AssertionError | RuntimeException e) {
        throw new AssertionError("seed " + seed, e);
      }
    }
  }

  private void assertAgrees() {
    List<List<Object>> cells = model.stream().map(Row::cells).toList();
    assertThat(view.toRows()).isEqualTo(cells);
    for (int row = 0; row < model.size(); row++) {
      assertThat(view.row(row)).isEqualTo(cells.get(row));
      assertThat(view.valueAt(row, 0)).isEqualTo(cells.get(row).get(0));
      assertThat(view.operation(row)).isEqualTo(model.get(row).operation());
    }
    try (Batch compact = view.compact(allocator);
        Batch flat = view.flatten(allocator)) {
      assertThat(RandomRows.read(compact)).isEqualTo(model);
      assertThat(RandomRows.read(flat)).isEqualTo(model);
      assertThat(compact.schema()).isEqualTo(view.schema());
      assertThat(view.logicalBytes())
          .isEqualTo(compact.logicalBytes())
          .isLessThanOrEqualTo(compact.retainedBytes());
    }
  }

  private void select() {
    int[] picks =
        model.isEmpty() ? new int[0] : random.ints(random.nextInt(100), 0, model.size()).toArray();
    view = view.select(picks);
    model = Arrays.stream(picks).mapToObj(model::get).toList();
  }

  private void slice() {
    int to = random.nextInt(model.size() + 1);
    int from = random.nextInt(to + 1) / 2;
    view = view.slice(from, to);
    model = model.subList(from, to);
  }

  private void project() {
    int[] picks = random.ints(1 + random.nextInt(5), 0, view.schema().size()).toArray();
    UnaryOperator<List<Object>> pick = cells -> Arrays.stream(picks).mapToObj(cells::get).toList();
    view = view.project(picks);
    model = model.stream().map(row -> row.map(pick, pick)).toList();
  }

  private void add() {
    DataType type = rows.type(2);
    int form = random.nextInt(3);
    List<Object> values =
        Stream.generate(() -> rows.value(type)).limit(form == 0 ? model.size() : 4).toList();
    Column column =
        own(Batch.fromRows(
                TABLE,
                new TableSchema(List.of(ColumnSpec.of("added", type)), List.of()),
                values.stream().map(Collections::singletonList).toList(),
                allocator))
            .column(0);
    int[] cells =
        IntStream.range(0, model.size())
            .map(row -> form == 0 ? row : form == 1 ? 2 : random.nextInt(5) - 1)
            .toArray();
    view =
        form == 0
            ? view.addColumn(column)
            : form == 1 ? view.addConstant(column, 2) : view.addDictionary(column, cells);
    model =
        IntStream.range(0, model.size())
            .mapToObj(
                row ->
                    model
                        .get(row)
                        .map(
                            now -> plus(now, cells[row] < 0 ? null : values.get(cells[row])),
                            old -> plus(old, null)))
            .toList();
  }

  private static List<Object> plus(List<Object> cells, Object cell) {
    return Stream.concat(cells.stream(), Stream.of(cell)).toList();
  }

  private void sort() {
    SortKey[] keys =
        Stream.generate(
                () ->
                    new SortKey(
                        random.nextInt(view.schema().size()),
                        random.nextBoolean(),
                        random.nextBoolean()))
            .limit(1 + random.nextInt(3))
            .toArray(SortKey[]::new);
    Comparator<Row> order = Comparator.comparing(row -> 0);
    for (SortKey key : keys) {
      Comparator<Object> values = RandomRows::compare;
      values = key.descending() ? values.reversed() : values;
      order =
          order.thenComparing(
              row -> row.cells().get(key.column()),
              key.nullsFirst() ? Comparator.nullsFirst(values) : Comparator.nullsLast(values));
    }
    view = view.sort(keys);
    model = model.stream().sorted(order).toList();
  }

  private void distinct() {
    int[] by = random.ints(random.nextInt(3), 0, view.schema().size()).toArray();
    Set<List<Object>> seen = new TreeSet<>(RandomRows::compare);
    view = view.distinct(by);
    model =
        model.stream()
            .filter(
                row ->
                    seen.add(
                        by.length == 0
                            ? row.cells()
                            : Arrays.stream(by).mapToObj(row.cells()::get).toList()))
            .toList();
  }

  private void compose(List<Runnable> tools) {
    for (int i = random.nextInt(5); i >= 0; i--) {
      tools.get(random.nextInt(tools.size())).run();
      assertAgrees();
    }
  }

  @Test
  void viewsComposeAndOperationsMarksAndBeforeImagesFollowTheirRows() {
    forEachSeed(true, () -> compose(List.of(this::select, this::slice, this::project, this::add)));
  }

  @Test
  void sortIsStableAndDistinctKeepsTheFirstOnAnyKindOfColumn() {
    forEachSeed(false, () -> compose(List.of(this::sort, this::distinct, this::add, this::select)));
  }

  @Test
  void concatJoinsInOrder() {
    forEachSeed(
        true,
        () -> {
          List<List<Row>> parts =
              Stream.generate(() -> rows.changes(schema, true))
                  .limit(1 + random.nextInt(3))
                  .toList();
          model = parts.stream().flatMap(List::stream).toList();
          view =
              own(Batch.concat(
                      parts.stream()
                          .map(part -> own(RandomRows.batch(schema, part, allocator)))
                          .toList(),
                      allocator))
                  .view();
        });
  }

  @Test
  void anEncodedBatchComesBackWhole() {
    forEachSeed(
        true,
        () -> {
          Batch batch = own(view.flatten(allocator));
          Batch back = own(BatchCodec.decode(BatchCodec.encode(batch), At::of, allocator));
          assertThat(List.of(back.origin(), back.schema(), back.checksum()))
              .containsExactly(batch.origin(), schema, batch.checksum());
          view = back.view();
        });
  }

  @Test
  void anExportedRootWrapsAgainWithNoCopyAndOutlivesItsBatch() {
    forEachSeed(
        false,
        () -> {
          Batch batch = view.compact(allocator);
          long allocated = allocator.getAllocatedMemory();
          try (VectorSchemaRoot root = ArrowData.export(batch)) {
            Batch wrapped = own(ArrowData.wrap(TABLE, root, allocator));
            // An empty vector gets one offset of its own.
            assertThat(allocator.getAllocatedMemory()).isLessThanOrEqualTo(allocated + 64);
            batch.close();
            assertThat(wrapped.schema()).isEqualTo(schema);
            assertThat(wrapped.view().toRows()).isEqualTo(view.toRows());
          }
        });
  }

  @Test
  void columnsOfUnequalLengthAreRefused() {
    Batch three = own(changes());
    Batch one = own(three.slice(0, 1).compact(allocator));
    assertThat(
            own(Batch.of(TABLE, List.of(one.column(1), one.column(0)), allocator)).view().toRows())
        .containsExactly(List.of("one", 1L));
    assertThatThrownBy(() -> Batch.of(TABLE, List.of(three.column(0), one.column(1)), allocator))
        .hasMessageContaining("\"body\" has 1 cells for 3 rows");
    assertThatThrownBy(() -> one.view().addColumn(three.column(0)))
        .hasMessageContaining("equal length");
  }

  @Test
  void aColumnThatAppearsTwiceIsSharedAndRetainedOnceAndADictionaryCounts() {
    Batch batch =
        own(
            Batch.fromRows(
                TABLE, SCHEMA, List.of(List.of(1, "x".repeat(5000)), List.of(2, "y")), allocator));
    long allocated = allocator.getAllocatedMemory();
    Batch twice = own(batch.view().project(1, 0, 1).flatten(allocator));
    assertThat(twice.schema().key()).containsExactly(1);
    assertThat(twice.retainedBytes())
        .isEqualTo(allocated)
        .isEqualTo(allocator.getAllocatedMemory());
    assertThat(twice.logicalBytes()).isGreaterThan(10_000);
    BatchView coded = batch.view().project(0).addDictionary(batch.column(1), new int[] {1, 1});
    assertThat(coded.retainedBytes()).isEqualTo(allocated);
    assertThat(coded.logicalBytes()).isLessThan(50);
  }

  @Test
  void anUnchangedCellHasNoOrder() {
    assertThatThrownBy(() -> own(changes()).view().sort(SortKey.ascending(1)))
        .hasMessageContaining("unchanged cell of column \"body\"");
  }
}
