package dev.tailrace.sink.files;

import dev.tailrace.builder.ArrowData;
import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableSchema;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowFileWriter;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;

/** The Arrow IPC file format. */
final class ArrowEncoder implements Encoder {
  private final VectorSchemaRoot root;
  private final ArrowFileWriter writer;

  ArrowEncoder(TableSchema schema, OutputStream out, BufferAllocator allocator) {
    this.root = VectorSchemaRoot.create(ArrowData.schema(schema), allocator);
    this.writer = new ArrowFileWriter(root, null, Channels.newChannel(out));
  }

  @Override
  public void write(Batch batch) throws IOException {
    try (VectorSchemaRoot rows = ArrowData.export(batch);
        ArrowRecordBatch record = new VectorUnloader(rows).getRecordBatch()) {
      new VectorLoader(root).load(record);
      writer.writeBatch();
    } finally {
      root.clear();
    }
  }

  @Override
  public void finish() throws IOException {
    writer.end();
  }

  @Override
  public void close() {
    root.close();
  }
}
