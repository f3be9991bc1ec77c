package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetCursor;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.util.List;
import java.util.function.IntPredicate;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.io.FileIO;
import org.apache.parquet.io.DelegatingSeekableInputStream;
import org.apache.parquet.io.InputFile;
import org.apache.parquet.io.SeekableInputStream;
import org.roaringbitmap.RoaringBitmap;

/** Makes and reads the Parquet files of one table in one schema. */
record TableFiles(
    FileIO io,
    String location,
    TableId table,
    TableSchema rows,
    Schema schema,
    Connector.Context context) {
  List<ParquetField> fields() {
    return Schemas.parquet(rows, schema);
  }

  NewFile create(String suffix, List<ParquetField> fields) throws IOException {
    return new NewFile(io, location, suffix, fields, context.bufferBytes());
  }

  /**
   * A builder for rows that are read back or made up, whose batches stay within the writer's share.
   */
  Builder builder(TableSchema columns, Receiver receiver) {
    return new Builder(
        table,
        Part.STREAM,
        columns,
        new BatchLimits(BatchLimits.DEFAULT.maxRows(), Math.max(1, context.bufferBytes() / 2)),
        BatchPool.none(context.allocator()),
        receiver);
  }

  /**
   * Writes the rows of a data file that are not deleted, with null in the columns that are not
   * wanted.
   */
  void readLive(FileScanTask task, IntPredicate wanted, RowWriter out) throws IOException {
    RoaringBitmap deleted = new RoaringBitmap();
    for (DeleteFile deletes : task.deletes()) {
      deleted.or(PositionDeletes.read(this, deletes, task.file()));
    }
    try (ParquetCursor cursor = read(task.file(), fields())) {
      for (int row = 0, count = Math.toIntExact(cursor.rows()); row < count; row++) {
        if (!deleted.contains(row)) {
          for (int column = 0; column < rows.size(); column++) {
            if (wanted.test(column)) {
              cursor.copy(column, row, out);
            } else {
              out.writeNull();
            }
          }
          out.endRow();
        }
      }
    }
  }

  ParquetCursor read(ContentFile<?> file, List<ParquetField> fields) throws IOException {
    if (file.format() != FileFormat.PARQUET) {
      throw new Fault.Stale("another program rewrote its files as " + file.format());
    }
    return new ParquetCursor(
        new InputFile() {
          @Override
          public long getLength() {
            return file.fileSizeInBytes();
          }

          @Override
          public SeekableInputStream newStream() {
            var stream = io.newInputFile(file.location()).newStream();
            return new DelegatingSeekableInputStream(stream) {
              @Override
              public long getPos() throws IOException {
                return stream.getPos();
              }

              @Override
              public void seek(long position) throws IOException {
                stream.seek(position);
              }
            };
          }

          @Override
          public String toString() {
            return file.location();
          }
        },
        fields);
  }
}
