package dev.tailrace.pipeline.state;

import dev.tailrace.builder.TableId;

/** One table in one sink, be it kept as a mirror or as a changelog. */
public record Mirror(String sink, TableId table) implements Comparable<Mirror> {

  @Override
  public int compareTo(Mirror other) {
    int byTable = table.compareTo(other.table);
    return byTable != 0 ? byTable : sink.compareTo(other.sink);
  }

  @Override
  public String toString() {
    return table + " in " + sink;
  }
}
