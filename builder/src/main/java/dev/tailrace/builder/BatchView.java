package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.keys.KeyList;
import dev.tailrace.builder.keys.KeyTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * Rows and columns of batches, rearranged with no copy. Operations, unchanged marks and before
 * images follow their rows.
 *
 * <p>A view holds no reference, so it is good only while all that it shows is. No receiver takes
 * one: {@link #flatten} or {@link #compact} makes it a batch again.
 */
public final class BatchView {
  private final Origin origin;
  private final TableSchema schema;
  private final List<ViewColumn> columns;
  // Null for Arrow data from outside.
  private final @Nullable Batch batch;
  private final Selection rows;

  BatchView(
      Origin origin,
      List<ViewColumn> columns,
      List<Integer> key,
      @Nullable Batch batch,
      Selection rows) {
    for (ViewColumn column : columns) {
      if (column.selection().size() != rows.size()) {
        throw new IllegalArgumentException(
            "columns must be of equal length, but \"%s\" has %d cells for %d rows"
                .formatted(column.spec().name(), column.selection().size(), rows.size()));
      }
    }
    this.origin = origin;
    this.schema = new TableSchema(columns.stream().map(ViewColumn::spec).toList(), key);
    this.columns = columns;
    this.batch = batch;
    this.rows = rows;
  }

  public TableSchema schema() {
    return schema;
  }

  public int rows() {
    return rows.size();
  }

  /** The given rows, in the given order. */
  public BatchView select(int... selected) {
    Arrays.stream(selected).forEach(row -> Objects.checkIndex(row, rows()));
    return select(Selection.of(selected.clone()));
  }

  /** The rows from {@code from} up to, not including, {@code to}. */
  public BatchView slice(int from, int to) {
    Objects.checkFromToIndex(from, to, rows());
    return select(Selection.range(from, to));
  }

  public BatchView filter(IntPredicate keeps) {
    return select(Selection.of(IntStream.range(0, rows()).filter(keeps).toArray()));
  }

  private BatchView select(Selection chosen) {
    // Columns that share a selection go on sharing one.
    IdentityHashMap<Selection, Selection> composed = new IdentityHashMap<>();
    UnaryOperator<Selection> compose =
        old -> composed.computeIfAbsent(old, same -> old.select(chosen));
    return new BatchView(
        origin,
        columns.stream()
            .map(
                column ->
                    new ViewColumn(
                        column.spec(),
                        column.cells(),
                        column.before(),
                        compose.apply(column.selection())))
            .toList(),
        schema.key(),
        batch,
        compose.apply(rows));
  }

  /**
   * The given columns, in the given order; one may appear twice. The key stays if all its columns
   * do.
   */
  public BatchView project(int... selected) {
    List<Integer> chosen = Arrays.stream(selected).boxed().toList();
    return new BatchView(
        origin,
        chosen.stream().map(columns::get).toList(),
        chosen.containsAll(schema.key())
            ? schema.key().stream().map(chosen::indexOf).toList()
            : List.of(),
        batch,
        rows);
  }

  /** The same cells under other names and another key. The types must be the same. */
  public BatchView as(TableSchema other) {
    if (other.size() != columns.size()) {
      throw new IllegalArgumentException(
          "the schema has " + other.size() + " columns for " + columns.size());
    }
    return new BatchView(
        origin,
        IntStream.range(0, other.size())
            .mapToObj(
                i ->
                    new ViewColumn(
                        other.column(i),
                        columns.get(i).cells(),
                        columns.get(i).before(),
                        columns.get(i).selection()))
            .toList(),
        other.key(),
        batch,
        rows);
  }

  /** Adds another batch's column, with one cell for each row. It is null in the before images. */
  public BatchView addColumn(Column cells) {
    return addColumn(cells, null);
  }

  public BatchView addColumn(Column cells, @Nullable Column before) {
    return add(new ViewColumn(cells.spec(), cells, before, Selection.range(0, cells.size())));
  }

  /** Adds a column that has one cell of another in every row. */
  public BatchView addConstant(Column cells, int cell) {
    return add(
        new ViewColumn(
            cells.spec(),
            cells,
            null,
            Selection.repeat(Objects.checkIndex(cell, cells.size()), rows())));
  }

  /** Adds a column whose rows are cells of a dictionary, by number; -1 is null. */
  public BatchView addDictionary(Column dictionary, int[] cells) {
    Arrays.stream(cells)
        .filter(cell -> cell != Selection.NULL)
        .forEach(cell -> Objects.checkIndex(cell, dictionary.size()));
    return add(new ViewColumn(dictionary.spec(), dictionary, null, Selection.of(cells.clone())));
  }

  private BatchView add(ViewColumn column) {
    return new BatchView(
        origin,
        Stream.concat(columns.stream(), Stream.of(column)).toList(),
        schema.key(),
        batch,
        rows);
  }

  /** Rows that are equal in every key keep their order. */
  public BatchView sort(SortKey... keys) {
    ViewColumn[] by =
        Arrays.stream(keys).map(key -> columns.get(key.column())).toArray(ViewColumn[]::new);
    return select(
        Selection.of(
            Ordering.sorted(
                rows(),
                (left, right) -> {
                  int order = 0;
                  for (int i = 0; order == 0 && i < by.length; i++) {
                    order = by[i].compare(left, right, keys[i]);
                  }
                  return order;
                })));
  }

  /**
   * The first of the rows that are equal in the given columns; with none given, in all. Equal is as
   * {@link KeyList} has it: null equals null, and -0 is not 0.
   */
  public BatchView distinct(int... by) {
    List<ViewColumn> compared = by.length == 0 ? columns : project(by).columns;
    List<Column> values = compared.stream().map(ViewColumn::cells).toList();
    int[] cells = new int[compared.size()];
    KeyTable seen = new KeyTable();
    return filter(
        row -> {
          for (int i = 0; i < cells.length; i++) {
            cells[i] = compared.get(i).selection().cell(row);
          }
          int known = seen.keys().size();
          return seen.numberOfCells(values, cells) == known;
        });
  }

  public Operation operation(int row) {
    return batch == null ? Operation.INSERT : batch.operation(rows.cell(row));
  }

  /** One cell, as {@link Values} has it. */
  public @Nullable Object valueAt(int row, int column) {
    return columns.get(column).value(row);
  }

  /** One cell, as {@link Printer} has it. */
  public @Nullable String textAt(int row, int column) {
    return columns.get(column).text(row);
  }

  public List<@Nullable Object> row(int row) {
    Objects.checkIndex(row, rows());
    return columns.stream().<@Nullable Object>map(column -> column.value(row)).toList();
  }

  /** Decodes a column at a time. To decode only some columns, {@link #project} first. */
  public List<List<@Nullable Object>> toRows() {
    @Nullable Object[][] table = new Object[rows()][columns.size()];
    for (int column = 0; column < columns.size(); column++) {
      ViewColumn cells = columns.get(column);
      for (int row = 0; row < table.length; row++) {
        table[row][column] = cells.value(row);
      }
    }
    return Arrays.stream(table).<List<@Nullable Object>>map(Arrays::asList).toList();
  }

  /** The {@link Batch#logicalBytes} that a copy would have. */
  public long logicalBytes() {
    return Stream.concat(
            columns.stream(), hasBefore() ? columns.stream().map(ViewColumn::old) : Stream.empty())
        .mapToLong(column -> Sizes.logical(column.cells(), column.selection().cells()))
        .sum();
  }

  /** The bytes of all columns and dictionaries that must stay allocated for this view. */
  public long retainedBytes() {
    return Sizes.retained(
        columns.stream()
            .flatMap(
                column ->
                    Stream.concat(Stream.of(column.cells()), Stream.ofNullable(column.before()))));
  }

  /** A batch with a copy of every cell, which keeps nothing else allocated. */
  public Batch compact(BufferAllocator allocator) {
    return join(List.of(this), false, allocator);
  }

  /** A batch of plain columns. It shares those that the view shows whole, and copies the others. */
  public Batch flatten(BufferAllocator allocator) {
    return join(List.of(this), true, allocator);
  }

  static Batch join(List<BatchView> views, boolean shares, BufferAllocator allocator) {
    if (views.isEmpty()) {
      throw new IllegalArgumentException("there are no batches to join");
    }
    BatchView last = views.get(views.size() - 1);
    if (!views.stream()
        .allMatch(
            view ->
                view.origin.table().equals(last.origin.table())
                    && view.schema.equals(last.schema))) {
      throw new IllegalArgumentException("only rows of one table and one schema can be joined");
    }
    views.stream().flatMap(view -> Stream.ofNullable(view.batch)).forEach(Batch::check);
    Changes changes = changes(views.stream().filter(view -> view.rows() > 0).toList());
    int width = last.columns.size();
    int sides = views.stream().anyMatch(BatchView::hasBefore) ? 2 : 1;
    List<Column> made = new ArrayList<>();
    try {
      for (int i = 0; i < sides * width; i++) {
        int index = i;
        made.add(
            column(
                views.stream()
                    .map(
                        view ->
                            index < width
                                ? view.columns.get(index)
                                : view.columns.get(index - width).old())
                    .toList(),
                shares,
                allocator));
      }
    } catch (RuntimeException e) {
      made.forEach(Column::free);
      throw e;
    }
    return new Batch(
        last.origin,
        last.schema,
        views.stream().mapToInt(BatchView::rows).reduce(0, Math::addExact),
        made.subList(0, width),
        made.subList(width, made.size()),
        changes);
  }

  private static Column column(List<ViewColumn> parts, boolean shares, BufferAllocator allocator) {
    ViewColumn first = parts.get(0);
    if (shares && parts.size() == 1 && first.isPlain()) {
      return first.cells().share(first.spec());
    }
    ColumnBuffer buffer =
        new ColumnBuffer(first.spec(), null, BatchPool.none(allocator).shelf(List.of()));
    try {
      buffer.expect(parts.stream().mapToInt(part -> part.selection().size()).sum(), 0);
      parts.forEach(part -> part.copyTo(buffer));
      return buffer.finish(false);
    } finally {
      buffer.discard();
    }
  }

  private static @Nullable Changes changes(List<BatchView> views) {
    if (views.stream().allMatch(view -> view.changes() == null)) {
      return null;
    }
    if (views.size() == 1 && views.get(0).rows.isAll(requireNonNull(views.get(0).batch).rows())) {
      return views.get(0).changes();
    }
    Changes.Recorder recorder = new Changes.Recorder();
    for (BatchView view : views) {
      Changes changes = view.changes();
      if (changes == null) {
        throw new IllegalArgumentException("changes cannot be joined with the rows of a copy");
      }
      IntStream.range(0, view.rows()).forEach(row -> recorder.add(changes, view.rows.cell(row)));
    }
    return recorder.finish();
  }

  private @Nullable Changes changes() {
    return batch == null ? null : batch.changes();
  }

  private boolean hasBefore() {
    Changes changes = changes();
    return changes != null
        && !changes.withBefore.isEmpty()
        && IntStream.range(0, rows()).anyMatch(row -> changes.hasBefore(rows.cell(row)));
  }
}
