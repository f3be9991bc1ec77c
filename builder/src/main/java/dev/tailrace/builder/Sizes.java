package dev.tailrace.builder;

import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.ReferenceManager;

/**
 * The two sizes of columns: the bytes that their cells need, and the bytes that they keep
 * allocated.
 */
final class Sizes {
  private Sizes() {}

  static long logical(Stream<Column> columns) {
    long[] total = {0};
    columns.forEach(column -> column.forEachBuffer((buffer, used) -> total[0] += used));
    return total[0];
  }

  /** Memory that several buffers share counts once. */
  static long retained(Stream<Column> columns) {
    Set<ReferenceManager> allocations = Collections.newSetFromMap(new IdentityHashMap<>());
    columns.forEach(
        column ->
            column.forEachBuffer((buffer, used) -> allocations.add(buffer.getReferenceManager())));
    return allocations.stream().mapToLong(ReferenceManager::getSize).sum();
  }

  /** The logical bytes that a copy of some cells would have. */
  static long logical(Column column, int[] cells) {
    Kind kind = column.type().kind();
    long bitmap = (cells.length + 7L) / 8;
    int[] present =
        Arrays.stream(cells)
            .map(cell -> (cell != Selection.NULL && column.isPresent(cell)) ? cell : Selection.NULL)
            .toArray();
    long bytes = bitmap + (kind == Kind.BOOLEAN ? bitmap : (long) cells.length * kind.width());
    bytes += (kind.hasOffsets() && cells.length > 0) ? (cells.length + 1L) * Integer.BYTES : 0;
    bytes +=
        Arrays.stream(cells).anyMatch(cell -> cell != Selection.NULL && column.isUnchanged(cell))
            ? bitmap
            : 0;
    if (kind.isBinary()) {
      return bytes
          + Arrays.stream(present)
              .mapToLong(
                  cell ->
                      cell == Selection.NULL ? 0 : column.offset(cell + 1) - column.offset(cell))
              .sum();
    }
    int[] nested =
        !kind.hasElements()
            ? present
            : Arrays.stream(present)
                .flatMap(
                    cell ->
                        cell == Selection.NULL
                            ? IntStream.range(0, column.type().length()).map(i -> Selection.NULL)
                            : IntStream.range(column.offset(cell), column.offset(cell + 1)))
                .toArray();
    return bytes + column.children().stream().mapToLong(child -> logical(child, nested)).sum();
  }
}
