package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Notices;
import dev.tailrace.pipeline.config.TablePattern;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The selected tables as the source has them now.
 *
 * @param refreshed why the log cannot carry each of these, and what would let it
 * @param refused tables that the source cannot serve
 * @param unsupported tables that the rules do not fit, each with the cause and the fix; the source
 *     goes on logging them
 * @param held tables that wait to be accepted, each with the cause
 * @param skipped what a pattern matches and leaves out, such as a view, each with why
 * @param notices other things that the user should hear once
 * @param missing tables that the config names and the source lacks
 */
public record CatalogScan(
    Map<TableId, Shape> shapes,
    Map<TableId, String> refreshed,
    Map<TableId, Refused> refused,
    Map<TableId, String> unsupported,
    Map<TableId, String> held,
    Map<TableId, String> skipped,
    List<String> notices,
    List<Missing> missing) {
  /**
   * It is a mistake in the config, unless the pipeline has a mirror that {@code excusedBy} matches.
   */
  public record Missing(TablePattern unlessMirrored, String message) {}

  /**
   * The cause and the fix, and what the log has of the table meanwhile.
   *
   * @param replaces whether it has only taken the name of a table that was mirrored
   */
  public record Refused(String why, Logging log, Predicate<Shape> replaces) {}

  /** What the log has of a refused table. */
  public enum Logging {
    /** Every change, so a changelog waits for the fix. */
    GOES_ON,
    /** Every change up to now, and no more. A changelog gets those, and then has a gap. */
    ENDS,
    /** Nothing to rely on. */
    UNSOUND
  }

  /** One for a source to fill. */
  public static CatalogScan empty() {
    return new CatalogScan(
        new TreeMap<>(),
        new TreeMap<>(),
        new TreeMap<>(),
        new TreeMap<>(),
        new TreeMap<>(),
        new TreeMap<>(),
        new ArrayList<>(),
        new ArrayList<>());
  }

  /** With each table as one sink's rules have it. The maps are the caller's to change. */
  public CatalogScan forSink(String sink) {
    CatalogScan own =
        new CatalogScan(
            new TreeMap<>(shapes),
            refreshed,
            refused,
            new TreeMap<>(unsupported),
            new TreeMap<>(held),
            skipped,
            notices,
            missing);
    for (Shape shape : shapes.values()) {
      if (shape.varies()) {
        own.shapes.compute(shape.table(), (table, same) -> shape.forSink(sink).orElse(null));
        Optional<Variant> variant = Optional.ofNullable(shape.variants().get(sink));
        variant.map(Variant::held).ifPresent(why -> own.held.put(shape.table(), why));
        variant.map(Variant::unfit).ifPresent(why -> own.unsupported.put(shape.table(), why));
      }
    }
    return own;
  }

  /** Every table that is due a mirror: all but the held ones. */
  public SortedSet<TableId> tables() {
    SortedSet<TableId> tables = new TreeSet<>(shapes.keySet());
    tables.addAll(refused.keySet());
    tables.addAll(unsupported.keySet());
    return tables;
  }

  /** With one line for all that are skipped for one reason. */
  public List<String> allNotices() {
    return Stream.concat(
            notices.stream(),
            Notices.grouped(
                skipped.keySet().stream(),
                skipped::get,
                alike ->
                    "Skipping "
                        + Notices.names(alike)
                        + (alike.size() == 1 ? ": " : ", each for one reason: ")
                        + skipped.get(alike.get(0)))
                .stream())
        .toList();
  }

  /** Null if the table is not refused. */
  public @Nullable Logging logging(TableId table) {
    Refused refusal = refused.get(table);
    return refusal == null ? null : refusal.log();
  }
}
