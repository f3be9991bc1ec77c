package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Position;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a sink stores in the same commit as a table's rows.
 *
 * @param position see {@link Json#text}
 * @param era null for a mirror; for a changelog, how often its source's positions have started anew
 * @param rows or {@link #UNCOUNTED}
 */
public record Stamp(
    int version,
    String position,
    Shape shape,
    long rows,
    @Nullable Integer era,
    @Nullable Exposure exposure,
    @Nullable Omissions omissions) {
  /** The rows of a mirror that takes upserts, since nobody knows which of them added one. */
  public static final long UNCOUNTED = -1;

  private static final int VERSION = 1;

  /** The last that a changelog was not sent since its last copy, each by its source position. */
  public record Omissions(@Nullable String copy, @Nullable String truncate) {}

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
    return new Stamp(VERSION, Json.text(position), shape, rows, era, exposure, null);
  }

  /** The same table after a commit of changes. */
  public Stamp at(Position later, long rowsThen, @Nullable Exposure exposureThen) {
    return of(later, shape, rowsThen, era, exposureThen).with(omissions);
  }

  public Stamp with(@Nullable Omissions others) {
    return new Stamp(version, position, shape, rows, era, exposure, others);
  }

  /** The position, as its source reads it. */
  public Position position(Function<byte[], Position> positions) {
    return positions.apply(HexFormat.of().parseHex(position));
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
