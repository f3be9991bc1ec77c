package dev.tailrace.sink.files;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.parquet.ParquetWriter;
import java.io.IOException;
import java.util.List;

/** Parquet, with the types that Iceberg's files have. */
record ParquetEncoder(ParquetWriter writer) implements Encoder {
  /** With no field ids, since a file's columns are known by their names. */
  static List<ParquetField> fields(TableSchema schema) {
    return schema.columns().stream().map(ParquetField::withoutIds).toList();
  }

  @Override
  public void write(Batch batch) throws IOException {
    writer.write(batch.columns(), batch.rows());
  }

  @Override
  public void finish() throws IOException {
    writer.finish();
  }

  @Override
  public void close() throws IOException {
    writer.close();
  }
}
