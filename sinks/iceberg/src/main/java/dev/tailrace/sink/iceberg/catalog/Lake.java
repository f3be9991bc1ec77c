package dev.tailrace.sink.iceberg.catalog;

import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.sink.iceberg.index.RowsByText;
import dev.tailrace.sink.iceberg.schema.Readers;
import java.nio.file.Path;
import java.util.Map;
import java.util.UUID;
import org.apache.commons.io.FileUtils;

/** What all tables of one sink share. */
public final class Lake implements AutoCloseable {
  public final CatalogSettings catalog;

  public final Readers readers;

  public final Map<String, String> tableProperties;
  public final Connector.Feed feed;
  public final Connector.Context context;
  public final Warehouse warehouse;
  public final NewTables newTables;
  public final RowsByText rowsByText = new RowsByText();
  public final Faults faults;
  public final Retention retention;

  /** Tells this sink's files from those of other processes. */
  final String run = UUID.randomUUID().toString().substring(0, 8);

  private final Path scratch;
  private boolean swept;

  public Lake(
      CatalogSettings catalog,
      Retention retention,
      Readers readers,
      Map<String, String> tableProperties,
      Connector.Feed feed,
      Connector.Context context) {
    this.catalog = catalog;
    this.readers = readers;
    this.tableProperties = tableProperties;
    this.feed = feed;
    this.context = context;
    this.scratch = context.stateDir().resolve("scratch");
    this.warehouse = new Warehouse(catalog, scratch, context.plugins());
    this.newTables = new NewTables(catalog, warehouse, context.pipeline(), readers.format());
    this.faults = new Faults(catalog);
    this.retention = retention;
  }

  /**
   * Comes before anything is written. Only the process that holds the state folder writes, so what
   * the first call finds was left by a crash.
   */
  public synchronized void sweepScratch() {
    if (!swept) {
      FileUtils.deleteQuietly(scratch.toFile());
    }
    swept = true;
  }

  /** The caller removes it. */
  public Execution execution() {
    sweepScratch();
    return Execution.start(scratch, feed.positions(), context.allocator());
  }

  @Override
  public void close() {
    warehouse.close();
  }
}
