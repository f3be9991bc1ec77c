package dev.tailrace.sink.discard;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Gives a receipt for every batch and keeps no row. Its stamps, which count the rows, are in one
 * file.
 */
final class DiscardSink implements Sink {
  private static final int VERSION = 1;

  record Contents(int version, @Nullable String progress, Map<String, String> stamps) {}

  private final Path file;
  private Contents contents = new Contents(VERSION, null, Map.of());

  DiscardSink(Path file) {
    this.file = file;
  }

  @Override
  public Optional<String> open() {
    try {
      contents =
          Files.exists(file)
              ? Json.read(Files.readString(file), VERSION, Contents.class)
              : new Contents(VERSION, null, Map.of());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return Optional.ofNullable(contents.progress());
  }

  @Override
  public Optional<Stored> stored(TableId table) {
    return Optional.ofNullable(contents.stamps().get(table.toString()))
        .map(stamp -> new Stored(Stamp.decode(stamp), null));
  }

  @Override
  public TableWriter writer(Shape shape, Part part) {
    return new TableWriter() {
      @Override
      public Receipt apply(Batch batch) {
        return Receipt.of(batch, "nowhere");
      }

      @Override
      public List<Fragment> finish() {
        return List.of();
      }

      @Override
      public void abort() {}
    };
  }

  @Override
  public List<Outcome> commit(List<TableCommit> commits) {
    Map<String, String> stamps = new TreeMap<>(contents.stamps());
    List<Outcome> outcomes = new ArrayList<>();
    for (TableCommit commit : commits) {
      if (Objects.equals(
          commit.expected(), stored(commit.table()).map(Stored::stamp).orElse(null))) {
        stamps.put(commit.table().toString(), commit.next().encode());
        outcomes.add(new Outcome.Done());
      } else {
        outcomes.add(
            new Outcome.Failed(
                new Fault.Transient(
                    commit.table() + " is not at the position that this pipeline left it at")));
      }
    }
    write(new Contents(VERSION, contents.progress(), stamps));
    return outcomes;
  }

  @Override
  public void discard(List<Fragment> fragments) {}

  @Override
  public void store(String progress) {
    write(new Contents(VERSION, progress, contents.stamps()));
  }

  private void write(Contents next) {
    try {
      Files.createDirectories(requireNonNull(file.getParent()));
      Path draft =
          Files.writeString(
              file.resolveSibling("discard.new"),
              Json.write(next),
              StandardOpenOption.CREATE,
              StandardOpenOption.TRUNCATE_EXISTING,
              StandardOpenOption.SYNC);
      Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
      contents = next;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {}
}
