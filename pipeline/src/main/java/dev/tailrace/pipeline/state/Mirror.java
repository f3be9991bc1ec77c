package dev.tailrace.pipeline.state;

import dev.tailrace.builder.TableId;
import java.util.Comparator;

/** One table in one sink, be it kept as a mirror or as a changelog. */
public record Mirror(String sink, TableId table) implements Comparable<Mirror> {
  private static final Comparator<Mirror> ORDER =
      Comparator.comparing(Mirror::table).thenComparing(Mirror::sink);

  @Override
  public int compareTo(Mirror other) {
    return ORDER.compare(this, other);
  }

  @Override
  public String toString() {
    return table + " in " + sink;
  }
}
