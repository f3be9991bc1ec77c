package dev.tailrace.source.postgres;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.pgwire.Connections;
import dev.tailrace.pgwire.Tuple;
import dev.tailrace.pgwire.Wire;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Some rows of a table or partition under an exported snapshot: mostly a run of its pages.
 *
 * @param mayScan whether the server may read all pages to find them
 */
record PageRange(
    Shape shape,
    Part part,
    String snapshot,
    TableId table,
    long oid,
    String condition,
    boolean mayScan)
    implements Range {
  private static final int HEADER_BYTES = 19;

  /** Reads the rows, on a connection that is of no further use if this throws. */
  void read(Connection connection, Inlet inlet) throws SQLException {
    Definition definition = Definition.of(shape);
    RowWriter out = inlet.writer(shape.table(), part, shape.input());
    RowDecoder decoder = new RowDecoder(shape, definition, definition::readsBinary);
    Tuple tuple = new Tuple(shape.input().size());
    // The server sends one message a row. The first starts with the header, and the last is the
    // trailer.
    int[] at = {HEADER_BYTES};
    copy(
        connection,
        column -> expression(definition, column),
        "binary",
        message -> {
          if (Wire.int16(message, at[0]) != -1) {
            tuple.readCopy(message, at[0]);
            decoder.write(tuple, out);
            out.endRow();
          }
          at[0] = 0;
        });
  }

  /** The same as the server prints them. */
  void render(Connection connection, Shape rendered, Inlet inlet) throws SQLException {
    RowWriter out = inlet.writer(shape.table(), part, rendered.input());
    RowDecoder decoder = new RowDecoder(rendered, Definition.of(shape), column -> false);
    Tuple tuple = new Tuple(shape.input().size());
    copy(
        connection,
        column -> Sql.name(shape.input().column(column).name()),
        "text",
        line -> {
          tuple.readText(line);
          decoder.write(tuple, out);
          out.endRow();
        });
  }

  private void copy(
      Connection connection, IntFunction<String> expressions, String format, Consumer<byte[]> rows)
      throws SQLException {
    Definition definition = Definition.of(shape);
    Connections.adopt(connection, snapshot);
    Sql.execute(connection, "set local enable_seqscan = " + mayScan);
    try {
      Connections.copyOut(
          connection,
          "copy (select "
              + IntStream.range(0, shape.input().size())
                  .mapToObj(i -> shape.reads(i) ? expressions.apply(i) : "null")
                  .collect(joining(", "))
              + ((definition.partitioned() && oid == definition.oid()) ? " from " : " from only ")
              + Sql.name(table)
              + " where "
              + condition
              + ") to stdout (format "
              + format
              + ")",
          rows);
    } catch (SQLException e) {
      if (Set.of("42P01", "42703", "3F000").contains(String.valueOf(e.getSQLState()))) {
        throw new Fault.Stale("it or a column was renamed or dropped while it was read");
      }
      throw e;
    }
    if (!Connections.isIntact(connection, table, oid)) {
      throw new Fault.Stale("it was rewritten or truncated while it was read");
    }
    connection.setAutoCommit(true);
  }

  private String expression(Definition definition, int column) {
    String name = Sql.name(shape.input().column(column).name());
    if (definition.readsBinary(column)) {
      return name;
    }
    return definition.rawText()
        ? "convert_to(" + TextRows.printed(name) + ", 'SQL_ASCII')"
        : TextRows.printed(name);
  }
}
