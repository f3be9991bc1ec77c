package dev.tailrace.sink.iceberg.index;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.pipeline.store.LocalFiles;
import dev.tailrace.sink.iceberg.io.FileName;
import dev.tailrace.sink.iceberg.io.LiveFile;
import dev.tailrace.sink.iceberg.io.TableFiles;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import org.apache.commons.lang3.StringUtils;
import org.apache.iceberg.DataFile;

/**
 * Finds current rows by key: one immutable file for each data file, built from it when needed. It
 * is only a cache, so a lost or damaged file is built again, and another engine's compaction is
 * safe.
 */
public final class KeyIndex {
  private final Path folder;
  // By the name of a data file, how many rows its last search found.
  private final Map<String, Integer> found = new ConcurrentHashMap<>();

  public KeyIndex(Path folder) {
    this.folder = folder;
  }

  /** In a table with no key, a new column changes what tells rows apart. */
  private static String suffix(TableFiles files) {
    String key =
        Arrays.stream(files.columns().identity())
            .mapToObj(
                i ->
                    files.columns().id(i)
                        + " "
                        + files.columns().schema().columns().get(i).type().typeId())
            .collect(joining(","));
    return "." + LocalFiles.digest(key).substring(0, 13) + ".keys";
  }

  private Path pathFor(DataFile file, String suffix) {
    return folder.resolve(LocalFiles.digest(FileName.of(file.location())) + suffix);
  }

  public boolean has(TableFiles files, DataFile file) {
    return Files.exists(pathFor(file, suffix(files)));
  }

  /** Deletes the rows that the probes want. */
  public void search(TableFiles files, List<LiveFile> oldestFirst, Probes probes)
      throws IOException {
    String suffix = suffix(files);
    for (LiveFile file : inOrderOfSearch(files, oldestFirst)) {
      int missing = probes.missing();
      if (missing > 0) {
        search(files, file, pathFor(file.file, suffix), probes);
        found.put(name(file), missing - probes.missing());
      }
    }
  }

  /**
   * A row that is found need not be looked for in the other files, so those come first that had
   * most last time. Of the files that were never searched, the new ones come before all, and the
   * old ones only if need be.
   */
  private List<LiveFile> inOrderOfSearch(TableFiles files, List<LiveFile> oldestFirst) {
    List<LiveFile> ordered = new ArrayList<>(oldestFirst);
    Collections.reverse(ordered);
    // After a truncate, a table with history may have a key twice for a moment, and the later row
    // is meant.
    if (files.columns().hasHistory()) {
      return ordered;
    }
    Map<LiveFile, Integer> promise = new HashMap<>();
    int unknown = Integer.MAX_VALUE;
    for (LiveFile file : ordered) {
      Integer last = found.get(name(file));
      unknown = last == null ? unknown : -1;
      promise.put(file, last == null ? unknown : last);
    }
    ordered.sort(Comparator.comparing(promise::get, Comparator.reverseOrder()));
    return ordered;
  }

  private static String name(LiveFile file) {
    return FileName.of(file.file.location());
  }

  private void search(TableFiles files, LiveFile file, Path path, Probes probes)
      throws IOException {
    if (!Files.exists(path) || !search(path, file, probes)) {
      build(files, file.file, () -> false);
      if (!search(path, file, probes)) {
        throw new IOException(path + " is damaged as soon as it is written");
      }
    }
  }

  private static boolean search(Path path, LiveFile file, Probes probes) throws IOException {
    try (FileChannel index = FileChannel.open(path)) {
      return new KeyIndexReader(index, probes, file).search();
    }
  }

  public void build(TableFiles files, DataFile file, BooleanSupplier stopping) throws IOException {
    Files.createDirectories(folder);
    // A file that a crash cuts short has no trailer, so it needs neither a rename nor a sync.
    try (OutputStream out =
        new BufferedOutputStream(Files.newOutputStream(pathFor(file, suffix(files))), 64 << 10)) {
      KeyIndexWriter writer = new KeyIndexWriter(out, files.context().bufferBytes());
      files
          .with(files.columns().only(files.columns().identity()))
          .read(
              file,
              files.current(file),
              (keys, positions) -> {
                if (stopping.getAsBoolean()) {
                  throw new CancellationException();
                }
                writer.add(keys, positions);
              });
      writer.finish();
    }
  }

  /** Removes the indexes of all data files but those of these names. */
  public void keepOnly(Set<String> dataFiles) throws IOException {
    found.keySet().retainAll(dataFiles);
    Set<String> digests = dataFiles.stream().map(LocalFiles::digest).collect(toSet());
    if (Files.isDirectory(folder)) {
      try (DirectoryStream<Path> all =
          Files.newDirectoryStream(
              folder,
              index ->
                  !digests.contains(
                      StringUtils.substringBefore(String.valueOf(index.getFileName()), ".")))) {
        all.forEach(LocalFiles::deleteQuietly);
      }
    }
  }
}
