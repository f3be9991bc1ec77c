package dev.tailrace.builder;

/** What a change did to its row. */
public enum Operation {
  /** The cells are the new row. */
  INSERT,
  /** The cells are the new row. A before image, if there is one, gives the old key. */
  UPDATE,
  /** The cells are what the source logged of the old row: its key at least. */
  DELETE,
  /** Only in a folded window: removes the row that has the cells' key, if there is one. */
  DELETE_IF_PRESENT;

  /** Whether the cells are a row that the table has afterwards. */
  public boolean adds() {
    return this == INSERT || this == UPDATE;
  }

  /** Whether the table must have had the row. */
  public boolean needsRow() {
    return this == UPDATE || this == DELETE;
  }
}
