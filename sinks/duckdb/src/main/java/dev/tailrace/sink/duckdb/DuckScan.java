package dev.tailrace.sink.duckdb;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.duckdb.DuckTypes;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.pipeline.transform.Pruning;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarBinaryVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.duckdb.DuckDBResultSet;

/**
 * A mirror in one transaction, read through Arrow. Other programs cannot open the file meanwhile.
 */
final class DuckScan implements TableStore.Scan {
  // A result is held whole, and this is the size of a row group.
  private static final int PART_ROWS = 122_880;

  private final DuckFile file;
  private final String table;
  private final BufferAllocator allocator;
  private final Connection connection;
  private final Stamp stamp;
  private final TableSchema stored;
  private final boolean asStored;
  private final String condition;
  private final boolean hasRowIds;
  private final int parts;

  /**
   * @param asStored whether it shows the columns under the names that they have in the file
   */
  DuckScan(
      DuckFile file,
      TableId source,
      TableNames names,
      Region region,
      boolean asStored,
      Connector.Context context) {
    this.asStored = asStored;
    this.file = file;

    this.allocator = context.allocator();
    this.connection = file.pin();
    try {
      Sql.execute(connection, "begin");
      Records records = Records.read(connection, context.pipeline());
      TableId target = names.find(source, records);
      this.table = DuckFile.name(target);
      this.stamp =
          records
              .stamp(source, target)
              .orElseThrow(() -> new Fault.Stale(source + " was dropped from the sink"));
      DuckTable found = new DuckTable(connection, target, true, allocator);
      found.requireColumns(stamp.shape().schema());
      this.stored = found.named(stamp.shape().schema());
      this.condition = Pruning.sql(stored, region, Sql::name);
      this.hasRowIds = DuckTable.hasRowIds(stored);
      this.parts =
          hasRowIds
              ? Sql.one(
                  connection,
                  "select max(rowid) // " + PART_ROWS + " from " + table,
                  row -> row.getInt(1) + 1)
              : 1;
    } catch (SQLException | RuntimeException e) {
      close();
      throw e instanceof RuntimeException unchecked ? unchecked : file.fault(e);
    }
  }

  @Override
  public Stamp stamp() {
    return stamp;
  }

  @Override
  public TableSchema schema() {
    return asStored ? stored : stamp.shape().schema();
  }

  @Override
  public int parts() {
    return parts;
  }

  @Override
  public void read(int part, IntPredicate wanted, RowWriter out) {
    List<ColumnSpec> columns = stored.columns();
    // UUID and JSON come as their text.
    String sql =
        "select "
            + IntStream.range(0, columns.size())
                .mapToObj(
                    i ->
                        "cast("
                            + (wanted.test(i) ? Sql.name(columns.get(i).name()) : "null")
                            + " as "
                            + DuckTypes.sql(ColumnSpec.of("", columns.get(i).type()))
                            + ")")
                .collect(joining(", "))
            + " from "
            + table
            + " where "
            + condition
            + (hasRowIds
                ? " and rowid >= "
                    + (long) part * PART_ROWS
                    + " and rowid < "
                    + (part + 1L) * PART_ROWS
                : "");
    try (Statement statement = connection.createStatement();
        ArrowReader reader = run(statement, sql)) {
      while (reader.loadNextBatch()) {
        List<FieldVector> vectors = reader.getVectorSchemaRoot().getFieldVectors();
        for (int row = 0, rows = reader.getVectorSchemaRoot().getRowCount(); row < rows; row++) {
          for (int i = 0; i < columns.size(); i++) {
            write(columns.get(i).type(), vectors.get(i), row, out);
          }
          out.endRow();
        }
      }
    } catch (SQLException | IOException e) {
      throw file.fault(e);
    }
  }

  private synchronized ArrowReader run(Statement statement, String sql) throws SQLException {
    return (ArrowReader)
        statement
            .executeQuery(sql)
            .unwrap(DuckDBResultSet.class)
            .arrowExportStream(allocator, 8192);
  }

  private static void write(DataType type, FieldVector vector, int row, RowWriter out) {
    if (vector.isNull(row)) {
      out.writeNull();
      return;
    }
    long at = (long) row * type.kind().width();
    switch (type.kind()) {
      case BOOLEAN -> out.writeBoolean(((BitVector) vector).get(row) != 0);
      case INT16 -> out.writeShort(vector.getDataBuffer().getShort(at));
      case INT32 -> out.writeInt(vector.getDataBuffer().getInt(at));
      case INT64 -> out.writeLong(vector.getDataBuffer().getLong(at));
      case FLOAT32 -> out.writeFloat(vector.getDataBuffer().getFloat(at));
      case FLOAT64 -> out.writeDouble(vector.getDataBuffer().getDouble(at));
      case DECIMAL ->
          out.writeDecimal(
              vector.getDataBuffer().getLong(at + Long.BYTES), vector.getDataBuffer().getLong(at));
      case DATE -> out.writeDate(vector.getDataBuffer().getInt(at));
      case TIME -> out.writeTime(vector.getDataBuffer().getLong(at));
      case TIMESTAMP -> out.writeTimestamp(vector.getDataBuffer().getLong(at));
      case STRING -> {
        byte[] text = ((VarCharVector) vector).get(row);
        out.writeUtf8(text, 0, text.length);
      }
      case BYTES -> {
        byte[] bytes = ((VarBinaryVector) vector).get(row);
        out.writeBytes(bytes, 0, bytes.length);
      }
      case LIST -> {
        ListVector list = (ListVector) vector;
        out.beginList();
        for (int i = list.getElementStartIndex(row); i < list.getElementEndIndex(row); i++) {
          write(requireNonNull(type.element()), list.getDataVector(), i, out);
        }
        out.endList();
      }
      case STRUCT, MAP, VECTOR ->
          throw new Fault.Unfit("a column of the type " + type + " cannot be read back.");
    }
  }

  @Override
  public void close() {
    file.unpin(connection);
  }
}
