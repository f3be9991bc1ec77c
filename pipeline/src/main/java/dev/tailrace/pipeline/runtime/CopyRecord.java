package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Part;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.store.LocalFiles;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/**
 * The ranges of one table's copy, and those that are finished, in files of the state folder. It is
 * only a cache: without it the copy starts over. Any thread may use it.
 */
final class CopyRecord {
  private static final int VERSION = 2;
  private static final ObjectInputFilter OURS =
      ObjectInputFilter.Config.createFilter(
          "dev.tailrace.**;org.apache.iceberg.**;java.lang.*;java.util.*;java.math.*;!*");

  /** What a sink has made of one range. */
  record Share(List<Fragment> fragments, long rows) implements Serializable {}

  /** A sink's name for the copy, and the stamp that the copy is to replace. */
  record Owner(String copy, @Nullable String previous) implements Serializable {}

  private record Plan(Shape shape, String position, List<Range> ranges, Map<String, Owner> owners)
      implements Serializable {}

  private record Finished(int part, String position, Map<String, Share> shares)
      implements Serializable {}

  private final Path folder;
  private final Plan plan;
  private final Map<Integer, Finished> finished = new TreeMap<>();
  private volatile boolean condemned;

  private CopyRecord(Path folder, Plan plan) {
    this.folder = folder;
    this.plan = plan;
  }

  static CopyRecord start(
      Path folder, Snapshot.Plan plan, Position position, List<CopyTarget> targets) {
    CopyRecord record =
        new CopyRecord(
            folder,
            new Plan(
                plan.shape(),
                Json.text(position),
                List.copyOf(plan.ranges()),
                targets.stream()
                    .collect(
                        toMap(
                            target -> target.mirror().sink(),
                            target -> new Owner(target.name(), text(target.previous()))))));
    FileUtils.deleteQuietly(folder.toFile());
    record.write("plan", record.plan);
    return record;
  }

  /** None if it is damaged, or another release wrote it. */
  static Optional<CopyRecord> read(Path folder) {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "*.range")) {
      CopyRecord record = new CopyRecord(folder, (Plan) readFile(folder.resolve("plan")));
      for (Path file : files) {
        Finished range = (Finished) readFile(file);
        record.finished.put(range.part(), range);
      }
      return Optional.of(record);
    } catch (IOException | ClassNotFoundException | RuntimeException unreadable) {
      return Optional.empty();
    }
  }

  /** Compressed for the sake of gzip's checksum. */
  private static Object readFile(Path file) throws IOException, ClassNotFoundException {
    try (InputStream zipped = new GZIPInputStream(Files.newInputStream(file));
        ObjectInputStream in =
            new ObjectInputStream(new ByteArrayInputStream(zipped.readAllBytes()))) {
      in.setObjectInputFilter(OURS);
      if (in.readInt() != VERSION) {
        throw new IOException(file + " has another version");
      }
      return in.readObject();
    }
  }

  private void write(String name, Serializable value) {
    try {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      try (ObjectOutputStream out = new ObjectOutputStream(new GZIPOutputStream(bytes))) {
        out.writeInt(VERSION);
        out.writeObject(value);
      }
      LocalFiles.replace(folder.resolve(name), bytes.toByteArray());
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write to " + folder + ": " + e.getMessage(), e);
    }
  }

  private static @Nullable String text(@Nullable Stamp stamp) {
    return stamp == null ? null : stamp.encode();
  }

  Shape shape() {
    return plan.shape();
  }

  Map<String, Owner> owners() {
    return plan.owners();
  }

  /** That of the first snapshot, as {@link Json#text} has it. */
  String start() {
    return plan.position();
  }

  /** Those of all snapshots. */
  synchronized Stream<String> positions() {
    return Stream.concat(Stream.of(start()), finished.values().stream().map(Finished::position))
        .collect(toSet())
        .stream();
  }

  synchronized List<Range> unfinished() {
    return plan.ranges().stream()
        .filter(range -> !finished.containsKey(range.part().index()))
        .toList();
  }

  /**
   * Whether the sink still holds what the copy was to replace, so that no fragment of the copy can
   * be part of its table.
   */
  boolean isUncommitted(String sink, @Nullable Stamp stamp) {
    Owner owner = owners().get(sink);
    return owner != null && Objects.equals(owner.previous(), text(stamp));
  }

  /** Whether the sink has every finished range. */
  synchronized boolean isWholeFor(String sink) {
    return finished.values().stream().allMatch(range -> range.shares().containsKey(sink));
  }

  /** All that a sink has. */
  synchronized Share of(String sink) {
    List<Share> shares =
        finished.values().stream()
            .flatMap(range -> Stream.ofNullable(range.shares().get(sink)))
            .toList();
    return new Share(
        shares.stream().flatMap(share -> share.fragments().stream()).toList(),
        shares.stream().mapToLong(Share::rows).sum());
  }

  void finish(Part part, Position position, Map<String, Share> shares) {
    Finished range = new Finished(part.index(), Json.text(position), shares);
    write(part.index() + ".range", range);
    synchronized (this) {
      finished.put(part.index(), range);
    }
  }

  /** The copy must start over. */
  void condemn() {
    condemned = true;
  }

  boolean condemned() {
    return condemned;
  }

  /** One that is left, whole or in part, is found useless by the next start. */
  void delete() {
    LocalFiles.deleteQuietly(folder.resolve("plan"));
    FileUtils.deleteQuietly(folder.toFile());
  }
}
