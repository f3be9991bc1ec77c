package dev.tailrace.sink.files;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.SchemaNames;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.store.LocalFiles;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * The folder of a files sink: where things lie, and the manifests by which files come into sight.
 */
final class Archive {
  @FunctionalInterface
  interface Work<T> {
    T run() throws IOException;
  }

  private final Path root;
  private final Path own;
  private boolean swept;

  Archive(Path root, String pipeline) {
    this.root = root;
    this.own = root.resolve(SchemaNames.OWN).resolve(pipeline);
  }

  static <T> T guard(Work<T> work) {
    try {
      return work.run();
    } catch (IOException e) {
      throw new Fault.Transient(e.getMessage() + " (" + e.getClass().getSimpleName() + ")", e);
    }
  }

  boolean exists() {
    return Files.exists(own);
  }

  Path folder(TableId table) {
    return LocalFiles.folder(root, table);
  }

  Path progress() {
    return own.resolve("progress");
  }

  Path staged(String name) {
    return own.resolve("staging").resolve(name);
  }

  private Path manifest(TableId table) {
    return own.resolve("tables").resolve(LocalFiles.digest(table.toString()) + ".manifest");
  }

  /** Keeps other processes out meanwhile. */
  synchronized <T> T locked(Work<T> work) {
    return guard(
        () -> {
          try (FileChannel channel =
                  FileChannel.open(
                      LocalFiles.createFolder(own).resolve("lock"),
                      StandardOpenOption.CREATE,
                      StandardOpenOption.WRITE);
              FileLock lock = channel.lock()) {
            return work.run();
          }
        });
  }

  /** A place for a new file. Its name has no extension, so no reader's pattern matches it. */
  synchronized Path newStaged() {
    return locked(
        () -> {
          Path staging = LocalFiles.createFolder(own.resolve("staging"));
          if (!swept) {
            // What is staged once every commit is finished was left by a crash.
            finishAll();
            LocalFiles.empty(staging, Set.of());
            swept = true;
          }
          return staging.resolve(UUID.randomUUID().toString());
        });
  }

  void finishAll() throws IOException {
    if (Files.isDirectory(own.resolve("tables"))) {
      try (DirectoryStream<Path> manifests =
          Files.newDirectoryStream(own.resolve("tables"), "*.manifest")) {
        for (Path manifest : manifests) {
          finish(manifest);
        }
      }
    }
  }

  /** A table's last commit, which this finishes if it was cut short. */
  Optional<Manifest> last(TableId table) throws IOException {
    return Files.exists(manifest(table)) ? Optional.of(finish(manifest(table))) : Optional.empty();
  }

  private Manifest finish(Path file) throws IOException {
    Manifest manifest = Json.read(Files.readString(file), Manifest.VERSION, Manifest.class);
    for (Manifest.Move move : manifest.moves()) {
      if (Files.exists(staged(move.staged()))) {
        Path published = folder(manifest.stamp().shape().table()).resolve(move.published());
        Path day = LocalFiles.createFolder(requireNonNull(published.getParent()));
        Files.move(staged(move.staged()), published, StandardCopyOption.ATOMIC_MOVE);
        LocalFiles.sync(day);
      }
    }
    return manifest;
  }

  /** Throws unless all the files are there, durably. */
  void requireStaged(List<Manifest.Move> moves) throws IOException {
    for (Manifest.Move move : moves) {
      LocalFiles.sync(staged(move.staged()));
    }
    LocalFiles.sync(LocalFiles.createFolder(own.resolve("staging")));
  }

  void commit(Manifest manifest) throws IOException {
    Path file = manifest(manifest.stamp().shape().table());
    LocalFiles.replace(file, Json.write(manifest));
    finish(file);
  }

  /** The names of a table's files. */
  List<String> files(TableId table) throws IOException {
    if (!Files.exists(folder(table))) {
      return List.of();
    }
    try (Stream<Path> paths = Files.walk(folder(table))) {
      return paths
          .filter(Files::isRegularFile)
          .map(path -> String.valueOf(path.getFileName()))
          .filter(name -> !name.startsWith("."))
          .toList();
    }
  }
}
