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
 * One {@link TableSpool} for each table that somebody stands still on, shared by all sinks. The end
 * of each moves only once all before it is synced. The pipeline's step alone uses this.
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

  /** A place in a table's spool. */
  public record Cursor(long state, long at) {
    public static final Cursor START = new Cursor(-1, 0);
  }

  /** One batch of changes or a truncate, which the reader releases, and the place after it. */
  public record Entry(Batch batch, Layout layout, Cursor next) {}

  private final SpoolStore store;
  private final long maxBytes;
  private final Function<byte[], Position> positions;
  private final Map<TableId, TableSpool> tableSpools = new TreeMap<>();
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
          .map(text -> Json.read(text, Manifest.FIRST_VERSION, Manifest.VERSION, Manifest.class))
          .ifPresent(
              manifest ->
                  manifest
                      .tableSpools(positions)
                      .forEach(tableSpool -> tableSpools.put(tableSpool.table, tableSpool)));
      if (!tableSpools.isEmpty()) {
        sweep();
      }
    } catch (DamagedBatchException e) {
      LOG.warn("The spool is damaged, and is thrown away: {}", e.getMessage());
      tableSpools.clear();
    }
    opened = true;
    changed();
  }

  /** Deletes what was written after the last sync. */
  private void sweep() {
    Map<Long, Long> lengths =
        pieces().collect(toMap(TableSpool.Piece::state, TableSpool.Piece::bytes));
    lastInherited = pieces().mapToLong(TableSpool.Piece::state).max().orElse(-1);
    store.states().forEach(state -> cut(state, lengths.getOrDefault(state, 0L)));
  }

  private Stream<TableSpool.Piece> pieces() {
    return tableSpools.values().stream().flatMap(tableSpool -> tableSpool.withPending().stream());
  }

  private void changed() {
    changes++;
    bytes = pieces().mapToLong(TableSpool.Piece::bytes).sum();
    if (tableSpools.isEmpty()) {
      store.clear();
      lastInherited = -1;
      inDoubt.clear();
    }
  }

  /** Counts the times that a table's spool has come, gone or grown. */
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

  public Collection<TableSpool> tableSpools() {
    return Collections.unmodifiableCollection(tableSpools.values());
  }

  public Optional<TableSpool> tableSpool(TableId table) {
    return Optional.ofNullable(tableSpools.get(table));
  }

  /** A table's spool, if it {@link TableSpool#serves} one who stands at a position. */
  public Optional<TableSpool> serving(TableId table, Position position) {
    return tableSpool(table).filter(tableSpool -> tableSpool.serves(position));
  }

  public boolean has(TableSpool tableSpool) {
    return tableSpool.equals(tableSpools.get(tableSpool.table));
  }

  /** Whether the spool and then the log have every change to a table after a position. */
  public boolean reaches(TableId table, Position position, Position oldest) {
    return position.covers(oldest)
        || serving(table, position)
            .filter(tableSpool -> tableSpool.until().covers(oldest))
            .isPresent();
  }

  /**
   * Begins an empty spool for a table. The version is the table's at that position, if it is known.
   */
  public TableSpool start(TableId table, Position from, @Nullable Shape shape) {
    TableSpool tableSpool = new TableSpool(table, from, new TableSpool.End(from, shape, false));
    tableSpools.put(table, tableSpool);
    changes++;
    return tableSpool;
  }

  /**
   * Writes changes or a truncate, the last of which has this position. The caller keeps the batch.
   */
  public void append(TableSpool tableSpool, Batch batch, Layout layout, Position last) throws Full {
    if (batch.logicalBytes() >= room()) {
      throw new Full(
          maxBytes - bytes <= store.room()
              ? "the spool has reached spool.max_size ("
                  + new ByteSize(maxBytes)
                  + "), which a restart can raise"
              : "the disk of state_dir has no more room for the spool",
          null);
    }
    TableSpool.Piece open = tableSpool.last(layout).orElse(null);
    batch.check();
    try {
      if (open == null
          || open.bytes() >= pieceBytes()
          || !open.layout().equals(layout)
          || open.state() <= lastInherited
          || inDoubt.containsKey(open.state())) {
        open = new TableSpool.Piece(store.newState(), layout, 0, last);
      }
      // First, so that a write which fails halfway is rolled back too.
      tableSpool.written(open);
      int length = store.write(open.state(), open.bytes(), batch);
      tableSpool.written(new TableSpool.Piece(open.state(), layout, open.bytes() + length, last));
      bytes += length;
    } catch (Fault.Transient | DamagedBatchException e) {
      throw unwritable(e);
    }
  }

  private static Full unwritable(RuntimeException error) {
    return new Full("the spool cannot be written (" + error.getMessage() + ")", error);
  }

  /** Syncs what some tables' spools have been given, and then moves their ends. */
  public void commit(Map<TableSpool, TableSpool.End> ends) throws Full {
    List<TableSpool.Piece> written =
        ends.keySet().stream().flatMap(tableSpool -> tableSpool.pending.stream()).toList();
    try {
      store.sync(
          written.stream().map(TableSpool.Piece::state).toList(),
          Json.write(Manifest.of(tableSpools.values(), ends)));
    } catch (Fault.Transient | DamagedBatchException e) {
      written.forEach(piece -> inDoubt.put(piece.state(), piece.bytes()));
      throw unwritable(e);
    }
    Map<Long, Long> settled = Map.copyOf(inDoubt);
    inDoubt.clear();
    settled.forEach(this::cut);
    ends.forEach(
        (tableSpool, end) -> {
          List<TableSpool.Piece> all = tableSpool.withPending();
          tableSpool.pieces.clear();
          tableSpool.pieces.addAll(all);
          tableSpool.pending.clear();
          tableSpool.end = end;
        });
    changes++;
  }

  /** Throws away what a table's spool was given since its last commit. */
  public void rollBack(TableSpool tableSpool) {
    for (TableSpool.Piece piece : tableSpool.pending) {
      bytes -= piece.bytes() - tableSpool.synced(piece);
      cut(piece.state(), tableSpool.synced(piece));
    }
    tableSpool.pending.clear();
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
   * Lets a table's spool forget the changes up to a position. The stored manifest may go on naming
   * their pieces, since nobody will ask for them.
   */
  public void trim(TableSpool tableSpool, Position position) {
    tableSpool.from = tableSpool.from.join(position);
    while (!tableSpool.pieces.isEmpty()
        && position.covers(tableSpool.pieces.get(0).last())
        && tableSpool.pending.stream()
            .noneMatch(open -> open.state() == tableSpool.pieces.get(0).state())) {
      TableSpool.Piece piece = tableSpool.pieces.remove(0);
      bytes -= piece.bytes();
      cut(piece.state(), 0);
    }
  }

  public void drop(Predicate<TableSpool> unwanted) {
    List<TableSpool> chosen = tableSpools.values().stream().filter(unwanted).toList();
    for (TableSpool tableSpool : chosen) {
      tableSpools.remove(tableSpool.table);
      tableSpool.withPending().forEach(piece -> cut(piece.state(), 0));
      tableSpool.pending.clear();
    }
    if (!chosen.isEmpty()) {
      changed();
    }
  }

  /**
   * The next synced entry that may have changes for a sink after a position.
   *
   * @throws DamagedBatchException once the table's spool has been made to start after the damage
   */
  public Optional<Entry> read(TableSpool tableSpool, String sink, Cursor cursor, Position after) {
    for (TableSpool.Piece piece : tableSpool.pieces) {
      long at = piece.state() == cursor.state() ? cursor.at() : 0;
      if (!piece.layout().isBeside(sink)
          && piece.state() >= cursor.state()
          && at < piece.bytes()
          && !after.covers(piece.last())) {
        try {
          Execution.Segment segment = store.read(piece.state(), at);
          return Optional.of(
              new Entry(
                  segment.batch(),
                  piece.layout(),
                  new Cursor(piece.state(), at + segment.length())));
        } catch (DamagedBatchException e) {
          trim(tableSpool, piece.last());
          changes++;
          throw e;
        }
      }
    }
    return Optional.empty();
  }

  /** Deletes all of it, unread. */
  public void clear() {
    tableSpools.clear();
    changed();
  }

  @Override
  public void close() {
    store.close();
  }
}
