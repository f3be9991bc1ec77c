package dev.tailrace.sink.iceberg;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.keys.KeyList;
import dev.tailrace.builder.keys.KeyTable;
import java.util.Arrays;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** The rows that a window removes, by key, and where each has been found. */
final class Probes {
  private static final int NONE = -1;

  private final KeyList keys;
  private final int[] sorted;
  // By key, a row of the window that still waits for it; by row, the next that waits for the same.
  private final int[] waiting;
  private final int[] nextWaiting;
  private final @Nullable LiveFile[] files;
  private final int[] positions;
  private final BitSet needed = new BitSet();
  private int missing;

  Probes(Batch window) {
    Changes changes = requireNonNull(window.changes());
    int[] identity = window.schema().identity();
    KeyTable table = new KeyTable();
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
    sorted = KeyIndexWriter.order(keys);
  }

  KeyList keys() {
    return keys;
  }

  /** The numbers of the distinct keys, in key order. */
  int[] sorted() {
    return sorted;
  }

  int missing() {
    return missing;
  }

  /** How many of the missing rows the table must have. */
  int lacking() {
    return needed.cardinality();
  }

  boolean wants(int key) {
    return waiting[key] != NONE;
  }

  void found(int key, LiveFile file, int position) {
    int row = waiting[key];
    waiting[key] = nextWaiting[row];
    files[row] = file;
    positions[row] = position;
    missing--;
    needed.clear(row);
  }

  LiveFile fileOf(int row) {
    return requireNonNull(files[row]);
  }

  int positionOf(int row) {
    return positions[row];
  }
}
