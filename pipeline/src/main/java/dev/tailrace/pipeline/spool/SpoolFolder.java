package dev.tailrace.pipeline.spool;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.buffer.Execution;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/**
 * A spool's store in a folder, as one lasting {@link Execution}. The folder is there only while it
 * holds something.
 */
public final class SpoolFolder implements SpoolStore {
  // The sinks' own files may share the disk, and so may the source's.
  private static final long MOST_RESERVE = 2L << 30;

  private final Path folder;
  private final Function<byte[], Position> positions;
  private final BufferAllocator allocator;
  private @Nullable Execution execution;

  public SpoolFolder(Path folder, Function<byte[], Position> positions, BufferAllocator allocator) {
    this.folder = folder;
    this.positions = positions;
    this.allocator = allocator;
  }

  private Execution execution() {
    if (execution == null) {
      execution = Execution.lasting(folder, positions, allocator);
    }
    return execution;
  }

  @Override
  public Optional<String> open() {
    return Files.exists(folder) ? execution().note() : Optional.empty();
  }

  @Override
  public long newState() {
    return execution().newState();
  }

  @Override
  public List<Long> states() {
    return execution().states();
  }

  @Override
  public int write(long state, long at, Batch batch) {
    return execution().write(state, at, batch);
  }

  @Override
  public Execution.Segment read(long state, long at) {
    return execution().read(state, at);
  }

  @Override
  public void truncate(long state, long length) {
    execution().truncate(state, length);
  }

  @Override
  public void drop(long state) {
    execution().drop(state);
  }

  @Override
  public void sync(Collection<Long> states, String manifest) {
    execution().sync(states, manifest);
  }

  @Override
  public long room() {
    File disk = requireNonNull(folder.getParent()).toFile();
    return disk.getUsableSpace() - Math.min(MOST_RESERVE, disk.getTotalSpace() / 10);
  }

  @Override
  public long bytes() {
    return Stream.ofNullable(folder.toFile().listFiles())
        .flatMap(Arrays::stream)
        .mapToLong(File::length)
        .sum();
  }

  @Override
  public void clear() {
    close();
    FileUtils.deleteQuietly(folder.toFile());
  }

  @Override
  public void close() {
    Execution open = execution;
    execution = null;
    if (open != null) {
      open.close();
    }
  }
}
