package dev.tailrace.builder;

/** What a change did to its row. */
public enum Operation {
  /** The cells are the new row. */
  INSERT,
  /** The cells are the new row. A before image, if there is one, gives the old key. */
  UPDATE,
  /** The cells are what the source logged of the old row: its key at least. */
  DELETE
}
