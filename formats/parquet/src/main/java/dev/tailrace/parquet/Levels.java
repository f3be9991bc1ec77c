package dev.tailrace.parquet;

import dev.tailrace.builder.Column;

/**
 * Writes the repetition and definition levels of one leaf. There is one pair for each value, and
 * one for each null or empty cell on the way down to it.
 */
final class Levels {
  private final ParquetField[] fields;
  private final int largestRepetition;
  private final int valueLevel;
  private final Runs repetitions;
  private final Runs definitions;
  private long nulls;

  /** The runs are scratch space, and are empty between calls. */
  Levels(Leaf leaf, Runs repetitions, Runs definitions) {
    this.fields = leaf.fields().toArray(ParquetField[]::new);
    this.largestRepetition = leaf.repetitions();
    this.valueLevel = leaf.valueLevel();
    this.repetitions = repetitions;
    this.definitions = definitions;
  }

  /** How many pairs so far have no value. */
  long nulls() {
    return nulls;
  }

  /** Writes the levels of some rows of {@link Leaf#cells}, and returns how many pairs they are. */
  int write(Column[] cells, int from, int to, PageBuffer page) {
    if (cells.length == 1 && cells[0].allPresent(from, to)) {
      definitions.repeat(valueLevel, to - from);
    } else if (cells.length == 1) {
      Column column = cells[0];
      for (int row = from; row < to; row++) {
        define(present(column, 0, row) ? valueLevel : 0);
      }
    } else {
      for (int row = from; row < to; row++) {
        descend(cells, 0, row, 0, 0, 0);
      }
    }
    int count = definitions.count();
    repetitions.writeLevels(largestRepetition, page);
    definitions.writeLevels(valueLevel, page);
    return count;
  }

  /**
   * Adds the pairs of one cell.
   *
   * @param repetition the level of its first pair
   * @param lists how many lists, vectors and maps it is in
   * @param defined the definition level that it has if it is null
   */
  private void descend(Column[] cells, int depth, int row, int repetition, int lists, int defined) {
    Column column = cells[depth];
    if (!present(column, depth, row)) {
      add(repetition, defined);
      return;
    }
    int level = fields[depth].required() ? defined : defined + 1;
    if (depth == cells.length - 1) {
      add(repetition, level);
    } else if (!fields[depth].repeats()) {
      descend(cells, depth + 1, row, repetition, lists, level);
    } else {
      int start = column.offset(row);
      int end = column.offset(row + 1);
      if (start == end) {
        add(repetition, level);
      }
      for (int i = start; i < end; i++) {
        descend(cells, depth + 1, i, i == start ? repetition : lists + 1, lists + 1, level + 1);
      }
    }
  }

  private boolean present(Column column, int depth, int row) {
    if (column.isPresent(row)) {
      return true;
    }
    if (fields[depth].required() || column.isUnchanged(row)) {
      throw new IllegalArgumentException(
          "column " + fields[0].name() + " lacks a value in row " + row);
    }
    return false;
  }

  private void add(int repetition, int definition) {
    repetitions.add(repetition);
    define(definition);
  }

  private void define(int level) {
    definitions.add(level);
    nulls += level < valueLevel ? 1 : 0;
  }
}
