package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.store.LocalFiles;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.iceberg.CatalogProperties;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.jspecify.annotations.Nullable;

/**
 * A folder of tables, with Iceberg's JDBC catalog in a SQLite file. Nothing is made before the
 * first commit.
 */
final class Warehouse implements AutoCloseable {

  /** Opens up the one atomic swap of metadata that a commit needs. */
  private static final class OpenCatalog extends JdbcCatalog {
    TableOperations operations(TableIdentifier table) {
      return newTableOps(table);
    }
  }

  private final Path root;
  private final FileIO io = new LocalFileIO();
  private @Nullable OpenCatalog catalog;

  Warehouse(Path root) {
    this.root = root.toAbsolutePath().normalize();
  }

  FileIO io() {
    return io;
  }

  boolean exists() {
    return Files.exists(root.resolve("catalog.db"));
  }

  String location(TableId table) {
    return LocalFiles.folder(root, table).toString();
  }

  /** The caller alone uses the result. */
  synchronized TableOperations operations(TableId table) {
    if (catalog == null) {
      try {
        LocalFiles.createFolder(root);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      OpenCatalog opened = new OpenCatalog();
      opened.initialize(
          "tailrace",
          Map.of(
              CatalogProperties.URI,
              "jdbc:sqlite:" + root.resolve("catalog.db").toUri(),
              CatalogProperties.WAREHOUSE_LOCATION,
              root.toString(),
              CatalogProperties.FILE_IO_IMPL,
              LocalFileIO.class.getName(),
              CatalogProperties.CLIENT_POOL_SIZE,
              "1",
              "jdbc.schema-version",
              "V1",
              "jdbc.busy_timeout",
              "30000",
              // A commit is the unlinking of the journal, which only this level syncs.
              "jdbc.synchronous",
              "EXTRA"));
      catalog = opened;
    }
    return catalog.operations(identifier(table));
  }

  /**
   * A table's metadata, or null if it has none. One whose metadata file was deleted is as good as
   * dropped.
   */
  @Nullable TableMetadata load(TableId id, TableOperations operations) {
    try {
      TableMetadata table = operations.refresh();
      if (table != null
          && table.properties().containsKey(Marks.PIPELINE)
          && !isAt(table.location(), location(id))) {
        throw moved(id);
      }
      return table;
    } catch (NoSuchTableException e) {
      return null;
    } catch (NotFoundException e) {
      // The message has the path that the catalog gave.
      if (!String.valueOf(e.getMessage()).contains(location(id))) {
        throw moved(id);
      }
      return null;
    }
  }

  private static boolean isAt(String stored, String location) {
    try {
      return Files.isSameFile(Path.of(stored), Path.of(location));
    } catch (IOException missing) {
      return false;
    }
  }

  /** Iceberg's paths are absolute, so a copied warehouse would go on writing into the original. */
  private Fault moved(TableId id) {
    return new Fault.Fatal(
        "The warehouse %s was moved or copied: its catalog has %s in another place. Put it back, or start with an empty folder."
            .formatted(root, id));
  }

  /**
   * Takes a table out of the catalog if its metadata file is gone, so that it can be made again.
   */
  synchronized void forgetIfLost(TableId table) {
    try {
      operations(table).refresh();
    } catch (NotFoundException e) {
      requireNonNull(catalog).dropTable(identifier(table), false);
    }
  }

  private static TableIdentifier identifier(TableId table) {
    return TableIdentifier.of(Namespace.of(table.schema()), table.name());
  }

  /** The next use opens the catalog again. */
  @Override
  public synchronized void close() {
    if (catalog != null) {
      catalog.close();
    }
    catalog = null;
  }
}
