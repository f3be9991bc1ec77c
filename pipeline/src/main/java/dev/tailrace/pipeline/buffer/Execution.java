package dev.tailrace.pipeline.buffer;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.Receiver;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.store.LocalFiles;
import dev.tailrace.pipeline.store.Segments;
import dev.tailrace.pipeline.store.Sql;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.UUID;
import java.util.function.Function;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.commons.io.FileUtils;

/**
 * The state of one run of a {@link Buffering}: a folder with a file of segments for each state, and
 * their index in SQLite. Any thread may use it, and any process may {@link #open} it, also after a
 * restart. A state has one writer at a time.
 */
public final class Execution implements AutoCloseable {
  private static final int VERSION = 1;

  private record Segment(long at, int length) {}

  private final Path folder;
  private final Function<byte[], Position> positions;
  private final BufferAllocator allocator;
  private final Connection index;

  private Execution(Path folder, Function<byte[], Position> positions, BufferAllocator allocator) {
    this.folder = folder;
    this.positions = positions;
    this.allocator = allocator;
    Properties settings = new Properties();
    // The segments are not synced either. After a power cut their CRCs tell.
    settings.putAll(Map.of("journal_mode", "WAL", "synchronous", "OFF", "busy_timeout", "30000"));
    try {
      this.index =
          DriverManager.getConnection(
              "jdbc:sqlite:" + folder.resolve("index.db").toUri(), settings);
    } catch (SQLException e) {
      throw fault(e);
    }
  }

  /** A new one, in a folder of its own under the root. */
  public static Execution start(
      Path root, Function<byte[], Position> positions, BufferAllocator allocator) {
    Path folder = root.resolve(UUID.randomUUID().toString());
    try {
      Files.createDirectories(folder);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot make " + folder + ": " + e.getMessage(), e);
    }
    Execution execution = new Execution(folder, positions, allocator);
    execution.with(
        index -> {
          Sql.execute(index, "create table states (id integer primary key autoincrement)");
          Sql.execute(
              index,
              "create table segments (state, at, length, rows, primary key (state, at)) without rowid");
          Sql.execute(index, "pragma user_version = " + VERSION);
          return index;
        });
    return execution;
  }

  /** One that was started earlier, and has not been removed. */
  public static Execution open(
      Path root, UUID id, Function<byte[], Position> positions, BufferAllocator allocator) {
    Path folder = root.resolve(id.toString());
    if (!Files.exists(folder.resolve("index.db"))) {
      throw new IllegalArgumentException(root + " has no execution " + id);
    }
    Execution execution = new Execution(folder, positions, allocator);
    long version = execution.number("pragma user_version");
    if (version != VERSION) {
      execution.close();
      throw new IllegalArgumentException(
          folder
              + " has format version "
              + version
              + ", and this Tailrace reads version "
              + VERSION);
    }
    return execution;
  }

  public UUID id() {
    return UUID.fromString(String.valueOf(folder.getFileName()));
  }

  public BufferAllocator allocator() {
    return allocator;
  }

  /** Returns the id of a state with no batches. */
  public long newState() {
    return number("insert into states default values returning id");
  }

  /** The ids of all states that were not dropped, oldest first. */
  public List<Long> states() {
    return with(
        index -> Sql.query(index, "select id from states order by id", row -> row.getLong(1)));
  }

  /** The caller keeps the batch. */
  public void append(long state, Batch batch) {
    long end =
        number(
            "select coalesce((select at + length from segments where state = ? order by at desc limit 1), 0)",
            state);
    int length;
    try {
      length = Segments.write(batch, file(state), end);
    } catch (IOException e) {
      throw fault(e);
    }
    with(
        index ->
            Sql.update(
                index,
                "insert into segments values (?, ?, ?, ?)",
                state,
                end,
                length,
                batch.rows()));
  }

  /** A builder's way into a state. */
  public Receiver receiver(long state) {
    return batch -> {
      append(state, batch);
      batch.close();
    };
  }

  public long rows(long state) {
    return number("select coalesce(sum(rows), 0) from segments where state = ?", state);
  }

  /**
   * A state's batches, in order. The caller releases each. One that is damaged is a {@link
   * DamagedBatchException}.
   */
  public Iterator<Batch> read(long state) {
    return new Iterator<>() {
      private Optional<Segment> next = segment(state, 0);

      @Override
      public boolean hasNext() {
        return next.isPresent();
      }

      @Override
      public Batch next() {
        Segment segment = next.orElseThrow();
        next = segment(state, segment.at() + segment.length());
        return Segments.read(file(state), segment.at(), segment.length(), positions, allocator);
      }
    };
  }

  private Optional<Segment> segment(long state, long at) {
    return with(
            index ->
                Sql.query(
                    index,
                    "select length from segments where state = ? and at = ?",
                    row -> new Segment(at, row.getInt(1)),
                    state,
                    at))
        .stream()
        .findFirst();
  }

  public void drop(long state) {
    with(
        index ->
            Sql.update(index, "delete from states where id = ?", state)
                + Sql.update(index, "delete from segments where state = ?", state));
    LocalFiles.deleteQuietly(file(state));
  }

  private Path file(long state) {
    return folder.resolve(state + ".segments");
  }

  private long number(String sql, Object... parameters) {
    return with(index -> Sql.one(index, sql, row -> row.getLong(1), parameters));
  }

  private synchronized <T> T with(Sql.Work<T> work) {
    try {
      return work.run(index);
    } catch (SQLException e) {
      throw fault(e);
    }
  }

  private Fault fault(Exception error) {
    return new Fault.Transient("cannot use " + folder + ": " + error.getMessage(), error);
  }

  /** Ends the execution for everybody, and deletes its state. */
  public void remove() {
    close();
    FileUtils.deleteQuietly(folder.toFile());
  }

  /** Lets go of it, and leaves its state. */
  @Override
  public synchronized void close() {
    try {
      index.close();
    } catch (SQLException e) {
      throw fault(e);
    }
  }
}
