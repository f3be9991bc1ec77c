package dev.tailrace.sink.iceberg;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetCursor;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.parquet.ParquetWriter;
import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileMetadata;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.util.ContentFileUtil;
import org.roaringbitmap.RoaringBitmap;

/**
 * Reads and writes position delete files. Each that we write is for one data file, and holds all
 * its deletes.
 */
final class PositionDeletes {
  private static final int PATH = MetadataColumns.DELETE_FILE_PATH.fieldId();
  private static final int POSITION = MetadataColumns.DELETE_FILE_POS.fieldId();
  private static final TableSchema SCHEMA =
      new TableSchema(
          List.of(ColumnSpec.of("file_path", Kind.STRING), ColumnSpec.of("pos", Kind.INT64)),
          List.of());
  private static final List<ParquetField> FIELDS =
      Schemas.parquet(
          SCHEMA, new Schema(MetadataColumns.DELETE_FILE_PATH, MetadataColumns.DELETE_FILE_POS));

  private PositionDeletes() {}

  /** The positions that a delete file, whoever wrote it, removes from a data file. */
  static RoaringBitmap read(TableFiles files, DeleteFile deletes, DataFile data)
      throws IOException {
    if (deletes.content() != FileContent.POSITION_DELETES) {
      throw new Fault.Stale("another program wrote equality deletes to it");
    }
    RoaringBitmap positions = new RoaringBitmap();
    boolean shared = !ContentFileUtil.isFileScoped(deletes);
    try (ParquetCursor cursor = files.read(deletes, FIELDS);
        Builder rows =
            files.builder(
                SCHEMA,
                batch -> {
                  for (int row = 0; row < batch.rows(); row++) {
                    if (!shared || data.location().equals(batch.column(0).getString(row))) {
                      positions.add(Math.toIntExact(batch.column(1).getLong(row)));
                    }
                  }
                  batch.close();
                })) {
      for (long row = 0, count = cursor.rows(); row < count; row++) {
        if (shared) {
          cursor.copy(0, row, rows);
        } else {
          rows.writeNull();
        }
        cursor.copy(1, row, rows);
        rows.endRow();
      }
      rows.flush();
    }
    return positions;
  }

  static DeleteFile write(
      TableFiles files, DataFile data, PartitionSpec spec, RoaringBitmap positions)
      throws IOException {
    byte[] path = data.location().getBytes(UTF_8);
    try (NewFile into = files.create("-deletes", FIELDS);
        Builder rows = files.builder(SCHEMA, into.receiver())) {
      positions.forEach(
          (org.roaringbitmap.IntConsumer)
              position -> {
                rows.writeUtf8(path, 0, path.length);
                rows.writeLong(position);
                rows.endRow();
              });
      rows.flush();
      ParquetWriter.Summary summary = into.finish();
      // Equal bounds on the path tell older readers which data file this is for.
      Metrics metrics =
          new Metrics(
              summary.rows(),
              null,
              null,
              null,
              null,
              bounds(path, positions.first()),
              bounds(path, positions.last()));
      return FileMetadata.deleteFileBuilder(spec)
          .ofPositionDeletes()
          .withPath(into.location())
          .withFormat(FileFormat.PARQUET)
          .withPartition(data.partition())
          .withFileSizeInBytes(summary.bytes())
          .withMetrics(metrics)
          .withReferencedDataFile(data.location())
          .build();
    }
  }

  private static Map<Integer, ByteBuffer> bounds(byte[] path, long position) {
    return Map.of(
        PATH,
        ByteBuffer.wrap(path),
        POSITION,
        Conversions.toByteBuffer(MetadataColumns.DELETE_FILE_POS.type(), position));
  }
}
