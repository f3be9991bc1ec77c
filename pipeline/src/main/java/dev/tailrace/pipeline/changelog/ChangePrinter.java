package dev.tailrace.pipeline.changelog;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Ordering;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.contract.Json;
import java.io.BufferedOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Instant;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.PriorityQueue;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;

/** Prints changelog rows, one a line: for people on a terminal, and as JSON Lines elsewhere. */
public final class ChangePrinter {
  private static final int LONGEST_VALUE = 80;
  private static final Pattern BARE = Pattern.compile("[\\p{L}\\p{N}_.:@/+-]+");
  // Control characters, and those that reorder or break a line.
  private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

  /** The next row of one table. */
  private static final class Cursor {
    final Iterator<Batch> batches;
    Batch batch;
    int row;

    Cursor(Iterator<Batch> batches) {
      this.batches = batches;
      this.batch = batches.next();
    }

    int compare(Cursor other, int column) {
      return Ordering.compare(batch.column(column), row, other.batch.column(column), other.row);
    }
  }

  private final OutputStream out;
  private final boolean terminal;

  public ChangePrinter(OutputStream out, boolean terminal) {
    this.out = new BufferedOutputStream(out, 64 << 10);
    this.terminal = terminal;
  }

  /**
   * On the process's standard output. Unlike {@code System.out}, this reports a reader that has
   * left.
   */
  public static ChangePrinter standardOutput() {
    // The launcher sets the property.
    return new ChangePrinter(
        new FileOutputStream(FileDescriptor.out), Boolean.getBoolean("tailrace.terminal.out"));
  }

  /**
   * Merges several tables' rows into source order, and releases each batch that it takes. No batch
   * may be empty.
   *
   * @throws IOException only if the output does
   */
  public void print(Collection<? extends Iterator<Batch>> tables) throws IOException {
    PriorityQueue<Cursor> cursors =
        new PriorityQueue<>(
            (left, right) -> {
              int order = left.compare(right, ChangeRows.POSITION);
              // A copy numbers each table's rows from the start, and they read better table by
              // table.
              boolean copies =
                  order == 0 && left.batch.column(ChangeRows.OP).getString(left.row).equals("read");
              order = copies ? left.batch.table().compareTo(right.batch.table()) : order;
              return order != 0 ? order : left.compare(right, ChangeRows.SEQ);
            });
    try (JsonGenerator json = JsonCells.generator(out)) {
      tables.stream()
          .filter(Iterator::hasNext)
          .forEach(batches -> cursors.add(new Cursor(batches)));
      while (!cursors.isEmpty()) {
        line(cursors.element().batch, cursors.element().row, json);
        Cursor cursor = cursors.remove();
        if (++cursor.row < cursor.batch.rows()) {
          cursors.add(cursor);
        } else {
          cursor.batch.close();
          if (cursor.batches.hasNext()) {
            cursors.add(new Cursor(cursor.batches));
          }
        }
      }
    } finally {
      cursors.forEach(cursor -> cursor.batch.close());
    }
    out.flush();
  }

  private void line(Batch batch, int row, JsonGenerator json) throws IOException {
    if (terminal) {
      out.write(
          (UNPRINTABLE
                      .matcher(readable(batch, row))
                      .replaceAll(
                          found ->
                              String.format(Locale.ROOT, "\\\\u%04x", found.group().codePointAt(0)))
                  + "\n")
              .getBytes(UTF_8));
    } else {
      json.writeStartObject();
      json.writeStringField("_table", batch.table().toString());
      JsonCells.changeFields(batch, row, json);
      json.writeEndObject();
      json.writeRaw('\n');
    }
  }

  private static String readable(Batch batch, int row) {
    String operation = batch.column(ChangeRows.OP).getString(row);
    Object unchanged = Values.read(batch.column(ChangeRows.UNCHANGED), row);
    String before = Printer.text(batch.column(ChangeRows.BEFORE), row);
    Instant time =
        Instant.EPOCH.plus(batch.column(ChangeRows.COMMITTED_AT).getLong(row), ChronoUnit.MICROS);
    StringBuilder line =
        new StringBuilder(
            String.format(
                Locale.ROOT,
                "%tT.%<tL  %-8s %s ",
                time.atZone(ZoneId.systemDefault()),
                operation,
                batch.table()));
    for (Column column : batch.columns().subList(ChangeRows.ADDED.size(), batch.schema().size())) {
      String text = Printer.text(column, row);
      // A null in a delete may only be a value that was not logged.
      if (text != null || !(operation.equals("delete") || operation.equals("truncate"))) {
        boolean left = unchanged instanceof List<?> names && names.contains(column.spec().name());
        line.append(' ')
            .append(column.spec().name())
            .append('=')
            .append(text != null ? quoted(text) : left ? "(unchanged)" : "null");
      }
    }
    return (before != null && operation.equals("update"))
        ? line + "  was " + StringUtils.abbreviate(before, 4 * LONGEST_VALUE)
        : line.toString();
  }

  private static String quoted(String text) {
    String shown = StringUtils.abbreviate(text, LONGEST_VALUE);
    return (BARE.matcher(shown).matches() && !shown.equals("null")) ? shown : Json.write(shown);
  }
}
