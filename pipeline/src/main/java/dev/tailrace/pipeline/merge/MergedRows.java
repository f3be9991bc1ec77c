package dev.tailrace.pipeline.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.Commit;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.transform.Widening;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gathers the batches of members, and gives a writer few large ones in the merged table's columns.
 */
final class MergedRows implements AutoCloseable {
  /** Writes one cell of the merged table from a row of another batch. */
  @FunctionalInterface
  interface Cell {
    Cell NULL = (cells, row, out) -> out.writeNull();

    void write(List<Column> cells, int row, RowWriter out);

    /** From the column at a place, or null for -1. */
    static Cell of(int place, DataType from, DataType to) {
      return place < 0
          ? NULL
          : from.equals(to)
              ? (cells, row, out) -> out.writeCell(cells.get(place), row)
              : (cells, row, out) -> Widening.write(cells.get(place), row, to, out);
    }

    static Cell of(String value) {
      byte[] text = value.getBytes(UTF_8);
      return (cells, row, out) -> out.writeUtf8(text, 0, text.length);
    }

    static void write(Cell[] all, List<Column> cells, int row, RowWriter out) {
      for (Cell cell : all) {
        cell.write(cells, row, out);
      }
    }
  }

  @SuppressWarnings("ArrayRecordComponent") // Two are never compared.
  private record Piece(Batch batch, Cell[] cells) {}

  private final TableWriter writer;
  private final Builder out;
  private final @Nullable Commit commit;
  private final long mostBytes;
  private final List<Piece> pieces = new ArrayList<>();
  private long bytes;
  private long ordinal;
  private boolean finished;

  /**
   * Takes over the writer.
   *
   * @param commit null if the writer takes rows, and not windows
   */
  MergedRows(
      TableId table,
      TableSchema schema,
      TableWriter writer,
      @Nullable Commit commit,
      Connector.Context context) {
    this.writer = writer;
    this.commit = commit;
    this.mostBytes = context.bufferBytes();
    this.out = Builder.unbounded(table, Part.STREAM, schema, context.allocator());
  }

  /** Takes over rows, or a window. Two windows of one member need a {@link #flush} between them. */
  void add(Batch batch, Cell[] cells) {
    pieces.add(new Piece(batch, cells));
    bytes += batch.logicalBytes();
    if (bytes >= mostBytes) {
      flush();
    }
  }

  /**
   * Writes a change of the caller's own, of which no two before a {@link #flush} concern one row.
   */
  void change(
      Operation operation, Cell @Nullable [] before, Cell[] after, List<Column> cells, int row) {
    if (before != null) {
      out.beginBefore();
      Cell.write(before, cells, row, out);
      out.endBefore();
    }
    Cell.write(after, cells, row, out);
    end(operation);
  }

  private void end(Operation operation) {
    if (commit == null) {
      out.endRow();
    } else {
      out.endRow(operation, commit, ordinal++);
    }
  }

  void flush() {
    // A window has its deletes last.
    pieces.forEach(piece -> write(piece, true));
    pieces.forEach(piece -> write(piece, false));
    release();
    if (out.hasRows()) {
      try (Batch merged = out.take()) {
        writer.apply(merged).check(merged);
      }
    }
  }

  private void write(Piece piece, boolean adding) {
    Batch batch = piece.batch;
    Changes changes = batch.changes();
    List<Column> cells = batch.columns();
    int adds = changes == null ? batch.rows() : changes.count(Operation::adds);
    for (int row = adding ? 0 : adds; row < (adding ? adds : batch.rows()); row++) {
      if (changes != null && changes.hasBefore(row)) {
        out.beginBefore();
        Cell.write(piece.cells, batch.before(), row, out);
        out.endBefore();
      }
      Cell.write(piece.cells, cells, row, out);
      end(changes == null ? Operation.INSERT : changes.operation(row));
    }
  }

  private void release() {
    pieces.forEach(piece -> piece.batch.close());
    pieces.clear();
    bytes = 0;
  }

  List<Fragment> finish() {
    flush();
    List<Fragment> fragments = writer.finish();
    finished = true;
    return fragments;
  }

  /** Unless it was finished, this removes what was written. */
  @Override
  public void close() {
    release();
    out.close();
    if (!finished) {
      writer.abort();
    }
  }
}
