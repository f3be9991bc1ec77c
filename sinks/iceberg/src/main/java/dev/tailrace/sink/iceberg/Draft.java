package dev.tailrace.sink.iceberg;

import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.encryption.EncryptionManager;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.LocationProvider;

/**
 * A table's next metadata, built in memory by Iceberg's own operations. It is then swapped in with
 * one conditional commit and no retry, because a retry would apply our deletes to files that we
 * never saw.
 */
final class Draft implements TableOperations {
  private final TableOperations real;
  private TableMetadata metadata;

  Draft(TableOperations real, TableMetadata start) {
    this.real = real;
    this.metadata = start;
  }

  Table table() {
    return new BaseTable(this, metadata.location(), report -> {});
  }

  @Override
  public TableMetadata current() {
    return metadata;
  }

  @Override
  public TableMetadata refresh() {
    return metadata;
  }

  @Override
  public void commit(TableMetadata base, TableMetadata next) {
    metadata = next;
  }

  @Override
  public FileIO io() {
    return real.io();
  }

  @Override
  public EncryptionManager encryption() {
    return real.encryption();
  }

  @Override
  public String metadataFileLocation(String fileName) {
    return real.temp(metadata).metadataFileLocation(fileName);
  }

  @Override
  public LocationProvider locationProvider() {
    return real.temp(metadata).locationProvider();
  }
}
