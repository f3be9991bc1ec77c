package dev.tailrace.sink.iceberg;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Builder;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetCursor;
import dev.tailrace.pipeline.store.LocalFiles;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.DataFile;

/**
 * Finds rows by key: one immutable file for each data file, built from it when needed. It is only a
 * cache, so a lost or damaged file is built again, and another engine's compaction is safe.
 */
final class KeyIndex {
  private final Path folder;

  KeyIndex(Path folder) {
    this.folder = folder;
  }

  /** In a table with no key, a new column changes what tells rows apart. */
  private Path pathFor(TableFiles files, DataFile file) {
    return folder.resolve(
        LocalFiles.digest(
                file.location()
                    + Arrays.stream(files.rows().identity())
                        .mapToObj(i -> files.schema().columns().get(i).fieldId())
                        .toList())
            + ".keys");
  }

  /** Deletes the rows of one data file that the probes want. */
  void search(TableFiles files, LiveFile file, Probes probes) throws IOException {
    Path path = pathFor(files, file.file);
    if (!Files.exists(path) || !search(path, file, probes)) {
      build(files, file.file, path);
      if (!search(path, file, probes)) {
        throw new IOException(path + " is damaged as soon as it is written");
      }
    }
  }

  private static boolean search(Path path, LiveFile file, Probes probes) throws IOException {
    try (RandomAccessFile index = new RandomAccessFile(path.toFile(), "r")) {
      return new KeyIndexReader(index, probes, file).search();
    }
  }

  private void build(TableFiles files, DataFile file, Path path) throws IOException {
    int[] identity = files.rows().identity();
    TableSchema keyColumns =
        new TableSchema(Arrays.stream(identity).mapToObj(files.rows()::column).toList(), List.of());
    Files.createDirectories(folder);
    // A file that a crash cuts short has no trailer, so it needs neither a rename nor a sync.
    try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(path), 256 << 10);
        ParquetCursor cursor = files.read(file, files.fields())) {
      KeyIndexWriter writer = new KeyIndexWriter(out, files.context().bufferBytes());
      try (Builder keys = files.builder(keyColumns, writer)) {
        for (long row = 0, rows = cursor.rows(); row < rows; row++) {
          for (int column : identity) {
            cursor.copy(column, row, keys);
          }
          keys.endRow();
        }
        keys.flush();
      }
      writer.finish();
    }
  }

  /** Removes the indexes of all other data files. */
  void keepOnly(TableFiles files, Collection<DataFile> live) throws IOException {
    LocalFiles.empty(folder, live.stream().map(file -> pathFor(files, file)).collect(toSet()));
  }

  void clear() throws IOException {
    LocalFiles.empty(folder, Set.of());
  }
}
