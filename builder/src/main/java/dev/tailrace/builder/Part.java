package dev.tailrace.builder;

import java.io.Serializable;

/** One range of a table's copy, or its stream of changes. */
public record Part(int index) implements Serializable {
  public static final Part STREAM = new Part(-1);

  public boolean isStream() {
    return index < 0;
  }

  @Override
  public String toString() {
    return isStream() ? "stream" : "range " + index;
  }
}
