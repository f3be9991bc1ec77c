package dev.tailrace.parquet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import java.util.List;

/**
 * Values beneath a null struct, list or map. Arrow allows them, though a builder makes none. A page
 * takes every present value of a stretch of a leaf, so they must go first.
 */
final class HiddenValues {
  private HiddenValues() {}

  static boolean in(List<Column> columns) {
    return columns.stream()
        .anyMatch(
            column -> column.type().kind().isNested() && (hides(column) || in(column.children())));
  }

  private static boolean hides(Column column) {
    boolean struct = column.type().kind() == Kind.STRUCT;
    List<Column> children = column.children();
    for (int row = 0; !column.allPresent() && row < column.size(); row++) {
      if (column.isPresent(row)) {
        continue;
      }
      int end = struct ? row + 1 : column.offset(row + 1);
      for (int i = struct ? row : column.offset(row); i < end; i++) {
        for (int child = 0; child < children.size(); child++) {
          if (children.get(child).isPresent(i)) {
            return true;
          }
        }
      }
    }
    return false;
  }

  /** A copy of the first rows that has none. The caller releases it. */
  static Batch drop(List<Column> columns, int rows) {
    try (Builder out =
        Builder.unbounded(
            new TableId("parquet", "rows"),
            Part.STREAM,
            new TableSchema(columns.stream().map(Column::spec).toList(), List.of()),
            columns.get(0).vector().getAllocator())) {
      for (int row = 0; row < rows; row++) {
        out.writeCells(columns, row);
        out.endRow();
      }
      return out.take();
    }
  }
}
