package dev.tailrace.pipeline.contract;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import java.util.List;
import java.util.function.ObjIntConsumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * A value that its column's Arrow type cannot hold. The message describes it, without giving it
 * away.
 */
public final class UnsupportedValueException extends RuntimeException {
  private static final int LONGEST_KEY = 200;

  private final Fallback.@Nullable Form form;

  /** Takes the form in which the column could carry the value, if there is one. */
  public UnsupportedValueException(String description, Fallback.@Nullable Form form) {
    super(description);
    this.form = form;
  }

  /**
   * The fault of the table, with the column, the key and the fix.
   *
   * @param cells writes one cell of the same row again, by its column's index
   */
  public Fault in(Shape shape, int column, ObjIntConsumer<RowWriter> cells) {
    ColumnSpec spec = shape.input().column(column);
    String value = shape.shows(column) ? String.valueOf(getMessage()) : Fallback.HIDDEN;
    if (form != null && shape.mayFallBack(column, form)) {
      return new Fault.Unsupported(new Fallback(spec.name(), form, value, key(shape, cells)));
    }
    return new Fault.Unfit(
        "column \"%s\" of %s holds %s. Correct the value, and run `tailrace resync`.%s"
            .formatted(
                spec.name(),
                row(shape, cells),
                value,
                form == Fallback.Form.TEXT ? " Or " + asText(shape.table(), spec.name()) : ""));
  }

  /** How to carry a column as text, as the end of a sentence. */
  public static String asText(TableId table, String column) {
    return "add this to the config, and restart: tables: {%s: {columns: {%s: {as: text}}}}"
        .formatted(Json.write(table.toString()), Json.write(column));
  }

  /** Names a row by its key, as far as an error may show that. */
  public static String row(Shape shape, ObjIntConsumer<RowWriter> cells) {
    String key = key(shape, cells);
    return key == null ? "a row" : "the row with " + key;
  }

  private static @Nullable String key(Shape shape, ObjIntConsumer<RowWriter> cells) {
    return shape.input().key().isEmpty()
        ? null
        : shape.input().key().stream()
            .map(index -> shape.input().column(index).name() + "=" + print(shape, index, cells))
            .collect(joining(", "));
  }

  static @Nullable String key(List<Column> key, int row) {
    return key.isEmpty()
        ? null
        : key.stream()
            .map(column -> column.spec().name() + "=" + print(column, row))
            .collect(joining(", "));
  }

  private static String print(Column column, int row) {
    return StringUtils.abbreviate(String.valueOf(Printer.text(column, row)), LONGEST_KEY)
        .replace("\0", "\\0");
  }

  private static String print(Shape shape, int column, ObjIntConsumer<RowWriter> cells) {
    if (!shape.shows(column)) {
      return "(hidden)";
    }
    try (BufferAllocator allocator = new RootAllocator();
        Builder cell =
            Builder.unbounded(
                shape.table(),
                Part.STREAM,
                new TableSchema(List.of(shape.input().column(column)), List.of()),
                allocator)) {
      cells.accept(cell, column);
      cell.endRow();
      try (Batch batch = cell.take()) {
        return print(batch.column(0), 0);
      }
    } catch (UnsupportedValueException e) {
      return "(" + e.getMessage() + ")";
    }
  }
}
