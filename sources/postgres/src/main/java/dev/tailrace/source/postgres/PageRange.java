package dev.tailrace.source.postgres;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.pgwire.Wire;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/**
 * Some pages of a table or partition under an exported snapshot.
 *
 * @param leaf the table that stores the rows; null for a partitioned table with no partitions
 * @param toPage the page after the last one, or {@link #END}
 */
record PageRange(
    Shape shape,
    Part part,
    String snapshot,
    @Nullable TableId leaf,
    long leafOid,
    long fromPage,
    long toPage)
    implements Range {
  static final long END = -1;

  private static final int HEADER_BYTES = 19;

  /** Reads the rows, on a connection that is of no further use if this throws. */
  void read(Connection connection, RowWriter out) throws SQLException {
    if (leaf == null) {
      return;
    }
    Definition definition = Definition.of(shape);
    connection.setAutoCommit(false);
    Sql.execute(
        connection,
        PostgresSnapshot.adopt(snapshot)
            + "; set local enable_seqscan = "
            + (fromPage == 0 && toPage == END));
    RowDecoder decoder = new RowDecoder(shape, definition, definition::readsBinary);
    Tuple tuple = new Tuple(shape.input().size());
    CopyOut copy =
        connection.unwrap(PGConnection.class).getCopyAPI().copyOut(sql(definition, leaf));
    // The server sends one message a row. The first starts with the header, and the last is the
    // trailer.
    int at = HEADER_BYTES;
    for (byte[] message = copy.readFromCopy();
        message != null;
        message = copy.readFromCopy(), at = 0) {
      if (Wire.int16(message, at) != -1) {
        tuple.readCopy(message, at);
        decoder.write(tuple, out);
        out.endRow();
      }
    }
    // The catalog row is the snapshot's, and the functions see the present. A rewritten table looks
    // empty.
    if (!Sql.one(
        connection,
        "select relfilenode = pg_relation_filenode(oid) and oid = to_regclass(?) from pg_class where oid = ?::int8::oid",
        row -> row.getBoolean(1),
        Sql.name(leaf),
        leafOid)) {
      throw new Fault.Stale("it was rewritten or truncated during its last copy");
    }
    connection.setAutoCommit(true);
  }

  private String sql(Definition definition, TableId from) {
    String columns =
        IntStream.range(0, shape.input().size())
            .mapToObj(i -> expression(definition, i))
            .collect(joining(", "));
    List<String> bounds = new ArrayList<>();
    if (fromPage > 0) {
      bounds.add("ctid >= '(" + fromPage + ",0)'");
    }
    if (toPage != END) {
      bounds.add("ctid < '(" + toPage + ",0)'");
    }
    return "copy (select "
        + columns
        + " from only "
        + Sql.name(from)
        + (bounds.isEmpty() ? "" : " where " + String.join(" and ", bounds))
        + ") to stdout (format binary)";
  }

  private String expression(Definition definition, int column) {
    String name = Sql.name(shape.input().column(column).name());
    if (!shape.reads(column)) {
      return "null";
    }
    if (definition.readsBinary(column)) {
      return name;
    }
    // A cast to text may differ from what the log prints, and IS NULL is true for a row of nulls.
    String printed = "case when num_nonnulls(" + name + ") = 1 then concat(" + name + ") end";
    return definition.rawText() ? "convert_to(" + printed + ", 'SQL_ASCII')" : printed;
  }
}
