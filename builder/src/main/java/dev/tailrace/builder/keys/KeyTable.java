package dev.tailrace.builder.keys;

import dev.tailrace.builder.Column;
import java.util.Arrays;
import java.util.List;

/** Numbers distinct keys from 0, in the order in which they are first seen. */
public final class KeyTable {
  private final KeyList keys = new KeyList();
  // Open addressing. A slot holds a key's number plus one within the mask, and its hash outside.
  private int[] slots = new int[32];
  // One less than the slots that are in use.
  private int mask = slots.length - 1;

  public KeyList keys() {
    return keys;
  }

  /** Forgets every key, and makes room for about so many. It takes time in proportion to those. */
  public void clear(int expected) {
    keys.clear(expected);
    mask = Integer.highestOneBit(Math.max(expected, 8)) * 4 - 1;
    if (slots.length <= mask) {
      slots = new int[mask + 1];
    } else {
      Arrays.fill(slots, 0, mask + 1, 0);
    }
  }

  /** The number of a row's key. See {@link KeyList#addRow}. */
  public int numberOfRow(List<Column> columns, int[] key, int row) {
    return intern(keys.addRow(columns, key, row));
  }

  /** See {@link KeyList#addCells}. */
  public int numberOfCells(List<Column> columns, int[] cells) {
    return intern(keys.addCells(columns, cells));
  }

  /** The number of a string or bytes cell. See {@link KeyList#addValue}. */
  public int numberOfValue(Column column, int row) {
    return intern(keys.addValue(column, row));
  }

  /** Whether a row's key has a number. It gets none by this. */
  public boolean hasRow(List<Column> columns, int[] key, int row) {
    int added = keys.addRow(columns, key, row);
    boolean known = slots[slotOf(added, keys.hash(added))] != 0;
    keys.truncate(added);
    return known;
  }

  /** The slot of an equal key, or else a free one. */
  private int slotOf(int key, int hash) {
    int slot = hash & mask;
    while (slots[slot] != 0
        && (((slots[slot] ^ hash) & ~mask) != 0 || !keys.equal(numberIn(slot), key))) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  private int intern(int added) {
    int hash = keys.hash(added);
    int slot = slotOf(added, hash);
    if (slots[slot] != 0) {
      keys.truncate(added);
      return numberIn(slot);
    }
    put(slot, added, hash);
    if (keys.size() * 2 > mask + 1) {
      grow();
    }
    return added;
  }

  private int numberIn(int slot) {
    return (slots[slot] & mask) - 1;
  }

  private void put(int slot, int key, int hash) {
    slots[slot] = (hash & ~mask) | (key + 1);
  }

  private void grow() {
    slots = new int[Math.multiplyExact(mask + 1, 2)];
    mask = slots.length - 1;
    for (int key = 0; key < keys.size(); key++) {
      int hash = keys.hash(key);
      put(slotOf(key, hash), key, hash);
    }
  }
}
