package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Position;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a sink stores in the same commit as a table's rows.
 *
 * @param position see {@link Json#text}
 * @param era null for a mirror; for a changelog, how often its source's positions have started anew
 */
public record Stamp(
    int version,
    String position,
    Shape shape,
    long rows,
    @Nullable Integer era,
    @Nullable Exposure exposure) {
  private static final int VERSION = 1;

  /**
   * The sink once got data that the rules now hide.
   *
   * @param until the {@code _position} of the first copy that hid it
   */
  public record Exposure(List<String> what, String until) {}

  public static Stamp of(
      Position position,
      Shape shape,
      long rows,
      @Nullable Integer era,
      @Nullable Exposure exposure) {
    return new Stamp(VERSION, Json.text(position), shape, rows, era, exposure);
  }

  /** The same table after a commit of changes. */
  public Stamp at(Position later, long rowsThen, @Nullable Exposure exposureThen) {
    return of(later, shape, rowsThen, era, exposureThen);
  }

  public Mode mode() {
    return era == null ? Mode.MIRROR : Mode.CHANGELOG;
  }

  public String encode() {
    return Json.write(this);
  }

  public static Stamp decode(String text) {
    return Json.read(text, VERSION, Stamp.class);
  }
}
