package dev.tailrace.pipeline.spool;

import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One {@link Trail} for each table that somebody stands still on, shared by all sinks. A trail's
 * end moves only once all before it is synced. The pipeline's step alone uses this.
 */
public final class Spool implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Spool.class);
  // Room is given back a piece at a time.
  private static final long MOST_PIECE_BYTES = 64 << 20;

  /** No more can be written for now. The message says why, and what to do. */
  public static final class Full extends Exception {
    private Full(String message, @Nullable Throwable cause) {
      super(message, cause);
    }
  }

  /** A place in a trail. */
  public record Cursor(long state, long at) {
    public static final Cursor START = new Cursor(-1, 0);
  }

  /** One batch of changes or a truncate, which the reader releases, and the place after it. */
  public record Entry(Batch batch, Layout layout, Cursor next) {}

  private final SpoolStore store;
  private final long maxBytes;
  private final Function<byte[], Position> positions;
  private final Map<TableId, Trail> trails = new TreeMap<>();
  // The states of a sync that failed, and so may be named by the stored manifest. They stay as they
  // are until the next, and are then cut to these lengths.
  private final Map<Long, Long> inDoubt = new HashMap<>();
  // A piece that an earlier process left never grows, since it may have been trimmed.
  private long lastInherited = -1;
  private boolean opened;
  private long bytes;
  private int changes;

  /** Nothing is read or written before {@link #open}. */
  public Spool(SpoolStore store, long maxBytes, Function<byte[], Position> positions) {
    this.store = store;
    this.maxBytes = maxBytes;
    this.positions = positions;
  }

  /** Only for the process that holds the state folder. A second call does nothing. */
  public void open() {
    if (opened) {
      return;
    }
    try {
      store
          .open()
          .map(text -> Json.read(text, Manifest.VERSION, Manifest.class))
          .ifPresent(
              manifest ->
                  manifest.trails(positions).forEach(trail -> trails.put(trail.table, trail)));
      if (!trails.isEmpty()) {
        sweep();
      }
    } catch (DamagedBatchException e) {
      LOG.warn("The spool is damaged, and is thrown away: {}", e.getMessage());
      trails.clear();
    }
    opened = true;
    changed();
  }

  /** Deletes what was written after the last sync. */
  private void sweep() {
    Map<Long, Long> lengths = pieces().collect(toMap(Trail.Piece::state, Trail.Piece::bytes));
    lastInherited = pieces().mapToLong(Trail.Piece::state).max().orElse(-1);
    store.states().forEach(state -> cut(state, lengths.getOrDefault(state, 0L)));
  }

  private Stream<Trail.Piece> pieces() {
    return trails.values().stream().flatMap(trail -> trail.withPending().stream());
  }

  private void changed() {
    changes++;
    bytes = pieces().mapToLong(Trail.Piece::bytes).sum();
    if (trails.isEmpty()) {
      store.clear();
      lastInherited = -1;
      inDoubt.clear();
    }
  }

  /** Counts the times that a trail has come, gone or grown. */
  public int changes() {
    return changes;
  }

  public long bytes() {
    return opened ? bytes : store.bytes();
  }

  /** How many more bytes it may take. */
  public long room() {
    return Math.min(maxBytes - bytes, store.room());
  }

  /** About how many bytes are worth reading or freeing at once. */
  public long pieceBytes() {
    return Math.max(1, Math.min(MOST_PIECE_BYTES, maxBytes / 16));
  }

  public Collection<Trail> trails() {
    return Collections.unmodifiableCollection(trails.values());
  }

  public Optional<Trail> trail(TableId table) {
    return Optional.ofNullable(trails.get(table));
  }

  /** A table's trail, if it {@link Trail#serves} one who stands at a position. */
  public Optional<Trail> serving(TableId table, Position position) {
    return trail(table).filter(trail -> trail.serves(position));
  }

  public boolean has(Trail trail) {
    return trail.equals(trails.get(trail.table));
  }

  /** Whether the spool and then the log have every change to a table after a position. */
  public boolean reaches(TableId table, Position position, Position oldest) {
    return position.covers(oldest)
        || serving(table, position).filter(trail -> trail.until().covers(oldest)).isPresent();
  }

  /** Begins an empty trail. The shape is the table's at that position, if it is known. */
  public Trail start(TableId table, Position from, @Nullable Shape shape) {
    Trail trail = new Trail(table, from, new Trail.End(from, shape, false));
    trails.put(table, trail);
    changes++;
    return trail;
  }

  /**
   * Writes changes or a truncate, the last of which has this position. The caller keeps the batch.
   */
  public void append(Trail trail, Batch batch, Layout layout, Position last) throws Full {
    if (batch.logicalBytes() >= room()) {
      throw new Full(
          maxBytes - bytes <= store.room()
              ? "the spool has reached spool.max_size ("
                  + new ByteSize(maxBytes)
                  + "), which a restart can raise"
              : "the disk of state_dir has no more room for the spool",
          null);
    }
    List<Trail.Piece> written = trail.pending.isEmpty() ? trail.pieces : trail.pending;
    Trail.Piece open = written.isEmpty() ? null : Trail.last(written);
    batch.check();
    try {
      if (open == null
          || open.bytes() >= pieceBytes()
          || !open.layout().equals(layout)
          || open.state() <= lastInherited
          || inDoubt.containsKey(open.state())) {
        open = new Trail.Piece(store.newState(), layout, 0, last);
        trail.pending.add(open);
      } else if (trail.pending.isEmpty()) {
        trail.pending.add(open);
      }
      int length = store.write(open.state(), open.bytes(), batch);
      trail.pending.set(
          trail.pending.size() - 1,
          new Trail.Piece(open.state(), layout, open.bytes() + length, last));
      bytes += length;
    } catch (Fault.Transient | DamagedBatchException e) {
      throw unwritable(e);
    }
  }

  private static Full unwritable(RuntimeException error) {
    return new Full("the spool cannot be written (" + error.getMessage() + ")", error);
  }

  /** Syncs what some trails have been given, and then moves their ends. */
  public void commit(Map<Trail, Trail.End> ends) throws Full {
    List<Trail.Piece> written =
        ends.keySet().stream().flatMap(trail -> trail.pending.stream()).toList();
    try {
      store.sync(
          written.stream().map(Trail.Piece::state).toList(),
          Json.write(Manifest.of(trails.values(), ends)));
    } catch (Fault.Transient | DamagedBatchException e) {
      written.forEach(piece -> inDoubt.put(piece.state(), piece.bytes()));
      throw unwritable(e);
    }
    Map<Long, Long> settled = Map.copyOf(inDoubt);
    inDoubt.clear();
    settled.forEach(this::cut);
    ends.forEach(
        (trail, end) -> {
          List<Trail.Piece> all = trail.withPending();
          trail.pieces.clear();
          trail.pieces.addAll(all);
          trail.pending.clear();
          trail.end = end;
        });
    changes++;
  }

  /** Throws away what a trail was given since its last commit. */
  public void rollBack(Trail trail) {
    for (Trail.Piece piece : trail.pending) {
      bytes -= piece.bytes() - trail.synced(piece);
      cut(piece.state(), trail.synced(piece));
    }
    trail.pending.clear();
  }

  private void cut(long state, long length) {
    try {
      if (inDoubt.containsKey(state)) {
        inDoubt.put(state, length);
      } else if (length == 0) {
        store.drop(state);
      } else {
        store.truncate(state, length);
      }
    } catch (Fault.Transient | DamagedBatchException onlyCostsRoom) {
      // Nothing reads past a piece's length, and the next start sweeps.
    }
  }

  /**
   * Lets a trail forget the changes up to a position. The stored manifest may go on naming their
   * pieces, since nobody will ask for them.
   */
  public void trim(Trail trail, Position position) {
    trail.from = trail.from.join(position);
    while (!trail.pieces.isEmpty()
        && position.covers(trail.pieces.get(0).last())
        && (trail.pending.isEmpty()
            || trail.pending.get(0).state() != trail.pieces.get(0).state())) {
      Trail.Piece piece = trail.pieces.remove(0);
      bytes -= piece.bytes();
      cut(piece.state(), 0);
    }
  }

  public void drop(Predicate<Trail> unwanted) {
    List<Trail> chosen = trails.values().stream().filter(unwanted).toList();
    for (Trail trail : chosen) {
      trails.remove(trail.table);
      trail.withPending().forEach(piece -> cut(piece.state(), 0));
      trail.pending.clear();
    }
    if (!chosen.isEmpty()) {
      changed();
    }
  }

  /**
   * The next synced entry that may have changes after a position.
   *
   * @throws DamagedBatchException once the trail has been made to start after the damage
   */
  public Optional<Entry> read(Trail trail, Cursor cursor, Position after) {
    for (Trail.Piece piece : trail.pieces) {
      long at = piece.state() == cursor.state() ? cursor.at() : 0;
      if (piece.state() >= cursor.state() && at < piece.bytes() && !after.covers(piece.last())) {
        try {
          Execution.Segment segment = store.read(piece.state(), at);
          return Optional.of(
              new Entry(
                  segment.batch(),
                  piece.layout(),
                  new Cursor(piece.state(), at + segment.length())));
        } catch (DamagedBatchException e) {
          trim(trail, piece.last());
          changes++;
          throw e;
        }
      }
    }
    return Optional.empty();
  }

  /** Deletes all of it, unread. */
  public void clear() {
    trails.clear();
    changed();
  }

  @Override
  public void close() {
    store.close();
  }
}
