package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Position;

/**
 * What a sink stores in the same commit as a table's rows.
 *
 * @param position see {@link Json#text}
 */
public record Stamp(int version, String position, Shape shape, long rows) {
  private static final int VERSION = 1;

  public static Stamp of(Position position, Shape shape, long rows) {
    return new Stamp(VERSION, Json.text(position), shape, rows);
  }

  public String encode() {
    return Json.write(this);
  }

  public static Stamp decode(String text) {
    return Json.read(text, VERSION, Stamp.class);
  }
}
