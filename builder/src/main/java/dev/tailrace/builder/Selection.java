package dev.tailrace.builder;

import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Which cell of a column each row of a view shows. */
final class Selection {
  /** In place of a cell's number: the row is null. */
  static final int NULL = -1;

  private final int size;
  // With no list of cells, row i shows cell first + i * step.
  private final int @Nullable [] cells;
  private final int first;
  private final int step;

  private Selection(int size, int @Nullable [] cells, int first, int step) {
    this.size = size;
    this.cells = cells;
    this.first = first;
    this.step = step;
  }

  static Selection range(int from, int to) {
    return new Selection(to - from, null, from, 1);
  }

  static Selection repeat(int cell, int times) {
    return new Selection(times, null, cell, 0);
  }

  /** Takes over the array. */
  static Selection of(int[] cells) {
    for (int row = 0; row < cells.length; row++) {
      if (cells[row] != row) {
        return new Selection(cells.length, cells, 0, 0);
      }
    }
    return range(0, cells.length);
  }

  int size() {
    return size;
  }

  int cell(int row) {
    Objects.checkIndex(row, size);
    return cells == null ? first + row * step : cells[row];
  }

  int[] cells() {
    return IntStream.range(0, size).map(this::cell).toArray();
  }

  /** Whether this shows each cell of a column of that size once, in order. */
  boolean isAll(int count) {
    return step == 1 && first == 0 && size == count;
  }

  /** Some of this selection's rows. */
  Selection select(Selection rows) {
    if (cells == null && (step == 0 || rows.cells == null)) {
      return new Selection(rows.size, null, first + rows.first * step, step * rows.step);
    }
    return of(IntStream.range(0, rows.size).map(row -> cell(rows.cell(row))).toArray());
  }
}
