package dev.tailrace.sink.iceberg.index;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.keys.KeyList;
import dev.tailrace.builder.keys.KeyTable;
import dev.tailrace.sink.iceberg.io.LiveFile;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The rows that a window removes, by key, and where each has been found. */
public final class Probes {
  private static final int NONE = -1;

  private final KeyList keys;
  // By key, a row of the window that still waits for it; by row, the next that waits for the same.
  private final int[] waiting;
  private final int[] nextWaiting;
  private final @Nullable LiveFile[] files;
  private final int[] positions;
  private final BitSet needed = new BitSet();

  // The keys that no row waits for any more. Unlike the arrays, it fits a core's cache.
  private final BitSet settled = new BitSet();
  // The keys that may be waited for, and their hashes and prefixes, in the order of an index's
  // buckets.
  private final int[] order;
  private final long[] hashes;
  private final long[] prefixes;
  private int ordered;
  private int missingWhenOrdered;
  private int least;
  private int greatest;
  private int missing;
  private byte[] scratch = new byte[0];

  public Probes(Batch window, int[] identity) {
    Changes changes = requireNonNull(window.changes());
    KeyTable table = new KeyTable();
    table.clear(changes.count(operation -> operation != Operation.INSERT));
    waiting = new int[window.rows()];
    nextWaiting = new int[window.rows()];
    files = new LiveFile[window.rows()];
    positions = new int[window.rows()];
    Arrays.fill(waiting, NONE);
    for (int run = 0; run < changes.runs(); run++) {
      for (int row = changes.runStart(run);
          changes.runOperation(run) != Operation.INSERT && row < changes.runEnd(run);
          row++) {
        int key = table.numberOfRow(window.oldKeyColumns(row), identity, row);
        nextWaiting[row] = waiting[key];
        waiting[key] = row;
        missing++;
        needed.set(row, changes.runOperation(run).needsRow());
      }
    }
    keys = table.keys();
    ordered = keys.size();
    missingWhenOrdered = missing;
    long[] byKey = new long[ordered];
    long[] sorted = new long[ordered];
    for (int key = 0; key < ordered; key++) {
      byKey[key] = KeyIndexWriter.hash(keys, key);
      sorted[key] = (byKey[key] >>> 32) << 31 | key;
      least = keys.compare(key, least) < 0 ? key : least;
      greatest = keys.compare(key, greatest) > 0 ? key : greatest;
    }
    Arrays.sort(sorted);
    order = Arrays.stream(sorted).mapToInt(packed -> (int) packed & Integer.MAX_VALUE).toArray();
    hashes = Arrays.stream(order).mapToLong(key -> byKey[key]).toArray();
    prefixes =
        Arrays.stream(order)
            .mapToLong(key -> prefix(keys.bytes(), keys.start(key), keys.end(key)))
            .toArray();
  }

  /** A key's first bytes as a number, which is never less than that of a lesser key. */
  static long prefix(byte[] bytes, int from, int to) {
    long word = 0;
    for (int at = from; at < from + Long.BYTES; at++) {
      word = word << Byte.SIZE | (at < to ? bytes[at] & 0xFF : 0);
    }
    return word ^ Long.MIN_VALUE;
  }

  KeyList keys() {
    return keys;
  }

  int least() {
    return least;
  }

  int greatest() {
    return greatest;
  }

  /** Drops the keys that were found, once they are many, and returns how many places are left. */
  int dropFound() {
    if (missing < 0.75 * missingWhenOrdered) {
      int kept = 0;
      for (int i = 0; i < ordered; i++) {
        if (wants(order[i])) {
          order[kept] = order[i];
          prefixes[kept] = prefixes[i];
          hashes[kept++] = hashes[i];
        }
      }
      ordered = kept;
      missingWhenOrdered = missing;
    }
    return ordered;
  }

  int key(int place) {
    return order[place];
  }

  long hash(int place) {
    return hashes[place];
  }

  long prefix(int place) {
    return prefixes[place];
  }

  /** A buffer that the searches of all files share. */
  byte[] scratch(int size) {
    scratch = scratch.length < size ? new byte[size] : scratch;
    return scratch;
  }

  public int missing() {
    return missing;
  }

  /** How many of the missing rows the table must have. */
  public int lacking() {
    return needed.cardinality();
  }

  boolean wants(int key) {
    return !settled.get(key);
  }

  void found(int key, LiveFile file, int position) {
    int row = waiting[key];
    waiting[key] = nextWaiting[row];
    settled.set(key, waiting[key] == NONE);
    files[row] = file;
    positions[row] = position;
    missing--;
    needed.clear(row);
  }

  public boolean isFound(int row) {
    return files[row] != null;
  }

  public int positionOf(int row) {
    return positions[row];
  }

  /** Some rows that were found, in the order in which their files can be read. */
  public Map<LiveFile, List<Integer>> byFile(List<Integer> rows) {
    return rows.stream()
        .sorted(Comparator.comparingInt(this::positionOf))
        .collect(
            Collectors.groupingBy(
                row -> requireNonNull(files[row]), LinkedHashMap::new, Collectors.toList()));
  }
}
