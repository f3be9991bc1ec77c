package dev.tailrace.duckdb;

import dev.tailrace.builder.ArrowData;
import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.store.Sql;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.duckdb.DuckDBConnection;
import org.jspecify.annotations.Nullable;

/** Hands batches to DuckDB through Arrow's C interface, with no copy. */
public final class ArrowFeed extends ArrowReader {
  /** What a statement reads the batches from, once. Its columns are c0, c1 and so on. */
  public static final String VIEW = "tailrace_feed";

  private final TableSchema schema;
  private final Iterator<Batch> batches;
  // DuckDB's threads call in, and pass on only an error's text.
  private volatile @Nullable RuntimeException error;
  private final ArrowArrayStream stream;

  private ArrowFeed(TableSchema schema, Iterator<Batch> batches, BufferAllocator allocator) {
    super(allocator);
    this.schema =
        new TableSchema(
            IntStream.range(0, schema.size())
                .mapToObj(i -> ColumnSpec.of("c" + i, schema.column(i).type()))
                .toList(),
            List.of());
    this.batches = batches;
    this.stream = ArrowArrayStream.allocateNew(allocator);
  }

  /**
   * Makes a temporary view that can be read once. The caller calls {@link #release} when DuckDB is
   * done with it.
   */
  public static ArrowFeed register(
      Connection connection,
      String view,
      TableSchema schema,
      Iterator<Batch> batches,
      BufferAllocator allocator)
      throws SQLException {
    ArrowFeed feed = new ArrowFeed(schema, batches, allocator);
    Data.exportArrayStream(allocator, feed, feed.stream);
    try {
      connection.unwrap(DuckDBConnection.class).registerArrowStream(view, feed.stream);
    } catch (SQLException e) {
      feed.release();
      throw e;
    }
    return feed;
  }

  /** Runs a statement that reads {@link #VIEW}, and releases each batch that it takes. */
  public static void run(
      Connection connection,
      TableSchema schema,
      Iterator<Batch> batches,
      BufferAllocator allocator,
      String sql)
      throws SQLException {
    ArrowFeed feed = register(connection, VIEW, schema, batches, allocator);
    try {
      Sql.execute(connection, sql);
      Sql.execute(connection, "drop view " + VIEW);
    } catch (SQLException e) {
      feed.throwOwnError();
      throw e;
    } finally {
      feed.release();
    }
  }

  /** If reading the batches has failed. */
  public void throwOwnError() {
    RuntimeException own = error;
    if (own != null) {
      throw own;
    }
  }

  public void release() {
    // Unless DuckDB has taken the stream over.
    if (stream.snapshot().release != 0) {
      stream.release();
    }
    stream.close();
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    try {
      if (!batches.hasNext()) {
        return false;
      }
      prepareLoadNextBatch();
      try (Batch batch = batches.next();
          VectorSchemaRoot rows = ArrowData.export(batch)) {
        loadRecordBatch(new VectorUnloader(rows).getRecordBatch());
      }
      return true;
    } catch (RuntimeException e) {
      error = e;
      throw e;
    }
  }

  @Override
  public long bytesRead() {
    return 0;
  }

  @Override
  protected void closeReadSource() {}

  @Override
  protected Schema readSchema() {
    return ArrowData.schema(schema);
  }
}
