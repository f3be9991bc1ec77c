package dev.tailrace.parquet;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.Ordering;
import dev.tailrace.builder.keys.KeyList;
import dev.tailrace.builder.keys.KeyTable;

/**
 * One column chunk's dictionary. Once the values stop repeating it is closed, and later pages are
 * plain.
 */
final class StringDictionary {
  private static final int MAX_BYTES = 256 << 10;
  private static final int FREE_ENTRIES = 512;
  private static final int LONG_VALUE = 32;

  private final KeyTable table = new KeyTable();
  private int entries;
  private long cells;
  private boolean closed;

  boolean used() {
    return entries > 0;
  }

  int entries() {
    return entries;
  }

  /** Writes a run of cells as numbers of entries, or returns false and writes nothing. */
  boolean encode(Column values, int from, int to, Runs numbers, PageBuffer page) {
    KeyList keys = table.keys();
    int last = -1;
    int number = -1;
    boolean inRun = false;
    boolean all = values.allPresent(from, to);
    for (int row = from; row < to && !closed; row++) {
      if (all || values.isPresent(row)) {
        int length = values.offset(row + 1) - values.offset(row);
        closed =
            keys.totalBytes() + (long) length > MAX_BYTES
                || keys.size() > FREE_ENTRIES + cells++ / 4;
        // Within a run of one long value, such as the path in a file of deletes, comparing beats
        // hashing.
        if (!(inRun && Ordering.compare(values, last, values, row) == 0)) {
          int before = number;
          number = closed ? 0 : table.numberOfValue(values, row);
          inRun = number == before && length > LONG_VALUE;
        }
        numbers.add(number);
        last = row;
      }
    }
    // With next to no repeats so far, a dictionary page would only add to the file.
    if (closed
        || numbers.count() == 0
        || (entries == 0 && keys.size() > (numbers.count() + 1) / 2)) {
      closed |= numbers.count() > 0;
      numbers.clear();
      return false;
    }
    entries = keys.size();
    int bits = Math.max(1, Runs.bitsFor(entries - 1));
    page.room(1).put((byte) bits);
    numbers.write(bits, page);
    return true;
  }

  /** Writes the entries that pages refer to, and widens the bounds by them. */
  void writeEntries(PageBuffer page, Bounds bounds) {
    KeyList keys = table.keys();
    for (int entry = 0; entry < entries; entry++) {
      int length = keys.end(entry) - keys.start(entry);
      page.room(4L + length).putInt(length).put(keys.bytes(), keys.start(entry), length);
      bounds.addBytes(keys.bytes(), keys.start(entry), keys.end(entry));
    }
  }
}
