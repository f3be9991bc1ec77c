package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Receiver;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.parquet.ParquetWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.io.FileIO;

/**
 * A Parquet file being written into a table's folder. Closing it before it is finished removes it.
 */
final class NewFile implements AutoCloseable {
  private final FileIO io;
  private final String location;
  private final ParquetWriter parquet;
  private boolean finished;

  NewFile(
      FileIO io, String tableLocation, String suffix, List<ParquetField> fields, long bufferBytes)
      throws IOException {
    this.io = io;
    this.location = tableLocation + "/data/" + UUID.randomUUID() + suffix + ".parquet";
    this.parquet = new ParquetWriter(io.newOutputFile(location).create(), fields, bufferBytes);
  }

  String location() {
    return location;
  }

  void write(Batch batch, int rows) {
    try {
      parquet.write(batch.columns(), rows);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** For a builder that feeds this file. */
  Receiver receiver() {
    return batch -> {
      write(batch, batch.rows());
      batch.check();
      batch.close();
    };
  }

  ParquetWriter.Summary finish() throws IOException {
    ParquetWriter.Summary summary = parquet.finish();
    finished = true;
    return summary;
  }

  DataFile finishData() throws IOException {
    ParquetWriter.Summary summary = finish();
    return DataFiles.builder(PartitionSpec.unpartitioned())
        .withPath(location)
        .withFormat(FileFormat.PARQUET)
        .withFileSizeInBytes(summary.bytes())
        .withMetrics(metrics(summary))
        .withSplitOffsets(summary.rowGroupOffsets())
        .build();
  }

  private static Metrics metrics(ParquetWriter.Summary summary) {
    Metrics metrics =
        new Metrics(
            summary.rows(),
            new HashMap<>(),
            new HashMap<>(),
            new HashMap<>(),
            new HashMap<>(),
            new HashMap<>(),
            new HashMap<>());
    for (ParquetWriter.ColumnSummary column : summary.columns()) {
      int id = column.field().id();
      Kind kind = column.field().type().kind();
      metrics.columnSizes().put(id, column.bytes());
      // Iceberg prunes by no other figure of what is in a list or a map.
      if (!column.repeated()) {
        metrics.valueCounts().put(id, column.values());
        metrics.nullValueCounts().put(id, column.nulls());
        column
            .bounds()
            .lower()
            .ifPresent(bound -> metrics.lowerBounds().put(id, ByteBuffer.wrap(bound)));
        column
            .bounds()
            .upper()
            .ifPresent(bound -> metrics.upperBounds().put(id, ByteBuffer.wrap(bound)));
      }
      if (!column.repeated() && (kind == Kind.FLOAT32 || kind == Kind.FLOAT64)) {
        metrics.nanValueCounts().put(id, column.bounds().nans());
      }
    }
    return metrics;
  }

  @Override
  public void close() {
    if (finished) {
      return;
    }
    try {
      parquet.close();
    } catch (IOException unwritable) {
      // It is deleted all the same.
    }
    IcebergSink.deleteQuietly(io, location);
  }
}
