package dev.tailrace.sink.files;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.parquet.ParquetWriter;
import dev.tailrace.pipeline.changelog.JsonCells;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;

/** Writes changelog rows to one file in one format. It may close the stream. */
interface Encoder extends Closeable {
  @FunctionalInterface
  interface Opener {
    Encoder open(OutputStream out) throws IOException;
  }

  void write(Batch batch) throws IOException;

  /** Writes what ends a whole file. */
  default void finish() throws IOException {}

  /**
   * Opens files of the configured format.
   *
   * @param bufferBytes how much Parquet may hold back for a row group
   */
  static Opener of(
      FilesConnector.Config config,
      TableSchema schema,
      long bufferBytes,
      BufferAllocator allocator) {
    return switch (config.chosenFormat()) {
      case PARQUET -> {
        List<ParquetField> fields = ParquetEncoder.fields(schema);
        yield out -> new ParquetEncoder(new ParquetWriter(out, fields, bufferBytes));
      }
      case ARROW -> out -> new ArrowEncoder(schema, out, allocator);
      case JSONL -> out -> new JsonLinesEncoder(JsonCells.generator(out));
      case CSV ->
          out -> new CsvEncoder(schema, out, !Boolean.FALSE.equals(config.escapeFormulas()));
    };
  }
}
