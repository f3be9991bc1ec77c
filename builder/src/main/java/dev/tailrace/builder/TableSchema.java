package dev.tailrace.builder;

import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * A table's columns, in order.
 *
 * @param key the indexes of the unique key; with none, the whole row is the key and equal rows are
 *     counted
 */
public record TableSchema(List<ColumnSpec> columns, List<Integer> key) implements Serializable {
  public TableSchema {
    columns = List.copyOf(columns);
    key = List.copyOf(key);
    for (int index : key) {
      Objects.checkIndex(index, columns.size());
    }
  }

  public int size() {
    return columns.size();
  }

  public ColumnSpec column(int index) {
    return columns.get(index);
  }

  /** The columns that tell rows apart: the key, or else all that hold no metadata. */
  public int[] identity() {
    return key.isEmpty()
        ? IntStream.range(0, size()).filter(i -> !column(i).holdsMetadata()).toArray()
        : key.stream().mapToInt(Integer::intValue).toArray();
  }

  public List<String> names() {
    return columns.stream().map(ColumnSpec::name).toList();
  }
}
