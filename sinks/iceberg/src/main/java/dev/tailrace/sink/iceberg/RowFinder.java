package dev.tailrace.sink.iceberg;

import static java.util.stream.Collectors.toSet;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileScanTask;
import org.roaringbitmap.RoaringBitmap;

/**
 * Finds the rows of one table that a window removes, and keeps what makes that cheap from one
 * commit to the next.
 */
final class RowFinder {
  private final KeyIndex index;
  // By the location of a delete file that is for one data file.
  private final Map<String, RoaringBitmap> knownDeletes = new HashMap<>();

  RowFinder(Path indexFolder) {
    this.index = new KeyIndex(indexFolder);
  }

  /**
   * Deletes the rows that the probes want, from the last file to the first: a row that changes is
   * mostly a recent one.
   */
  void search(TableFiles files, List<LiveFile> oldestFirst, Probes probes) throws IOException {
    for (int i = oldestFirst.size() - 1; i >= 0 && probes.missing() > 0; i--) {
      index.search(files, oldestFirst.get(i), probes);
    }
  }

  /**
   * The committed data files, oldest first. Drops what is kept for files that are neither these nor
   * {@code staged}.
   */
  List<LiveFile> open(List<FileScanTask> committed, TableFiles files, List<LiveFile> staged)
      throws IOException {
    knownDeletes
        .keySet()
        .retainAll(
            committed.stream()
                .flatMap(task -> task.deletes().stream())
                .map(DeleteFile::location)
                .collect(toSet()));
    index.keepOnly(
        files,
        Stream.concat(
                committed.stream().map(FileScanTask::file), staged.stream().map(file -> file.file))
            .toList());
    return committed.stream()
        .sorted(Comparator.comparing(task -> task.file().dataSequenceNumber()))
        .map(
            task ->
                new LiveFile(
                    task.file(),
                    task.deletes(),
                    () -> IcebergSink.guard(() -> deletes(files, task))))
        .toList();
  }

  private RoaringBitmap deletes(TableFiles files, FileScanTask task) throws IOException {
    RoaringBitmap all = new RoaringBitmap();
    for (DeleteFile file : task.deletes()) {
      RoaringBitmap known = knownDeletes.get(file.location());
      all.or(known != null ? known : PositionDeletes.read(files, file, task.file()));
    }
    return all;
  }

  void remember(DeleteFile file, RoaringBitmap positions) {
    knownDeletes.put(file.location(), positions);
  }

  /** For a table whose files are all being replaced. */
  void clear() throws IOException {
    knownDeletes.clear();
    index.clear();
  }
}
