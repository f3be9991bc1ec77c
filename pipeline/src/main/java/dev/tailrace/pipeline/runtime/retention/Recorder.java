package dev.tailrace.pipeline.runtime.retention;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.ColumnMapping;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Variant;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.Next;
import dev.tailrace.pipeline.runtime.catchup.Purpose;
import dev.tailrace.pipeline.runtime.catchup.Purpose.OfVersions.Found;
import dev.tailrace.pipeline.runtime.catchup.Purpose.OfVersions.Span;
import dev.tailrace.pipeline.runtime.source.Course;
import dev.tailrace.pipeline.spool.Layout;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.pipeline.spool.TableSpool;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Reconciler;
import dev.tailrace.pipeline.transform.ShapeChange;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Writes one table's changes to its spool. It follows the stream as a mirror does, and catches up
 * by itself when the table changes: by a column mapping if the source can give one, and else as
 * logged.
 */
public final class Recorder implements Purpose.OfVersions {
  public final TableSpool tableSpool;
  private final Recorders all;
  private final Spool spool;
  private boolean attached;
  private boolean reshaped;
  // The shape that the log did not lead to after all.
  private @Nullable Shape refuted;
  private @Nullable String obstacle;
  private @Nullable Shape obstacleIn;
  // How the changes are read, unless as logged; and the same for the rules of each sink.
  private @Nullable Layout layout;
  private @Nullable Shape read;
  private Map<String, Layout> bySink = Map.of();
  // The table at the end of its catch-up.
  private @Nullable Shape later;

  Recorder(TableSpool tableSpool, Recorders all, Spool spool) {
    this.tableSpool = tableSpool;
    this.all = all;
    this.spool = spool;
  }

  /** Under which its catch-ups are known. No sink has this name. */
  Mirror owner() {
    return new Mirror("the spool", tableSpool.table());
  }

  /** A change that it cannot get past, for as long as the table is as it was then. */
  Optional<String> obstacle(@Nullable Shape now) {
    return Optional.ofNullable(obstacle).filter(any -> Objects.equals(now, obstacleIn));
  }

  /**
   * Whether the stream can bring it on as it is, given the table's shape now, or null if that is
   * gone.
   */
  boolean fits(@Nullable Shape now, Reconciler reconciler) {
    Shape own = tableSpool.end().shape();
    return !reshaped
        && (tableSpool.end().gone()
            ? now == null
            : own != null && now != null && reconciler.isAlike(own, now));
  }

  public boolean attached() {
    return attached;
  }

  void attach(Layout streamed) {
    attached = true;
    layout = streamed;
    read = null;
  }

  /** Throws away what is not synced. */
  public void detach() {
    attached = false;
    read = null;
    all.touch();
    spool.rollBack(tableSpool);
  }

  /** For changes in a version: one sink of each set of rules that they must go through. */
  public List<String> sinks(Shape shape) {
    if (!shape.equals(read)) {
      read = shape;
      bySink =
          (layout != null ? layout : all.asLogged(shape))
              .bySink().stream()
                  .collect(
                      toMap(
                          own -> own.sinks() == null ? "" : own.sinks().first(),
                          own -> own,
                          (one, same) -> one,
                          TreeMap::new));
    }
    return List.copyOf(bySink.keySet());
  }

  /** Takes changes or a truncate under the rules of one of those. The caller keeps the batch. */
  public void take(Batch batch, String sink) {
    all.write(tableSpool, batch, requireNonNull(bySink.get(sink)));
  }

  /** The log has the table in another shape. */
  public void reshape() {
    detach();
    reshaped = true;
  }

  /**
   * A change could not be read. The log's own account may yet do, unless the value itself does not
   * fit.
   */
  public void fail(RuntimeException fault, Shape tried, boolean asLogged) {
    reshape();
    refuted = fault instanceof Fault.Conflict ? null : tried;
    if (asLogged || fault instanceof Fault.Unfit) {
      block(String.valueOf(fault.getMessage()));
    }
  }

  void block(String why) {
    obstacle = why;
    obstacleIn = all.scanned(tableSpool.table());
  }

  @Override
  public String name() {
    return "a schema change in the spool";
  }

  @Override
  public Place place() {
    return Place.APART;
  }

  @Override
  public Optional<Span> span() {
    Shape now = all.scanned(tableSpool.table());
    boolean maps = now != null && !tableSpool.end().gone() && !now.equals(refuted);
    return Optional.of(
        new Span(
            tableSpool.table(), maps ? tableSpool.end().shape() : null, tableSpool.until(), now));
  }

  @Override
  public Next planned(Span span, Found found) {
    detach();
    later = span.later();
    Course course = course(found);
    return (course == null || !all.records(span.table()))
        ? new Next.Fail(null)
        : new Next.Replay(tableSpool.until(), found.until(), course, null, null);
  }

  private @Nullable Course course(Found found) {
    Shape earlier = tableSpool.end().shape();
    ColumnMapping mapping = found.mapping();
    if (later != null
        && !later.equals(refuted)
        && (earlier == null || (mapping != null && differsOnlyBySink(earlier, later)))) {
      layout = all.layout(later, earlier == null);
      return Course.of(later);
    }
    if (earlier != null && later != null && mapping != null && mapping.isInCatalog()) {
      Shape between = between(earlier, later, mapping);
      if (between != null) {
        layout = all.layout(earlier, mapping, between);
        return Course.of(between, earlier, mapping);
      }
    }
    layout = null;
    Shape known =
        earlier != null ? earlier : later != null ? later : all.firstShape(tableSpool.table());
    if (known == null) {
      block("it was dropped, and its columns cannot be known while its sink is down");
      return null;
    }
    return Course.asLogged(known, found.until(), later, true);
  }

  /** One sink's new rules are then no matter for the others. */
  private static boolean differsOnlyBySink(Shape earlier, Shape later) {
    return (earlier.varies() || later.varies()) && earlier.definition().equals(later.definition());
  }

  /** See {@link ShapeChange#read}. Null unless the table of every sink can change in place. */
  private static @Nullable Shape between(Shape earlier, Shape later, ColumnMapping mapping) {
    Set<String> sinks = (later.varies() ? later : earlier).variants().keySet();
    Function<String, Optional<Shape>> read =
        sink ->
            earlier
                .forSink(sink)
                .flatMap(
                    own -> ShapeChange.of(own, later.requireFor(sink), mapping, Mode.CHANGELOG))
                .map(ShapeChange::read);
    if (sinks.isEmpty()) {
      return read.apply("").orElse(null);
    }
    SortedMap<String, Variant> variants = new TreeMap<>();
    TableSchema input = null;
    for (String sink : sinks.stream().filter(each -> later.forSink(each).isPresent()).toList()) {
      Shape own = read.apply(sink).orElse(null);
      if (own == null) {
        return null;
      }
      variants.put(sink, Variant.of(own));
      // A sink with no mapping takes the rows just as they are read.
      input = (input == null || own.mapping() == null) ? own.input() : input;
    }
    return input == null ? null : later.varying(input, later.fallbacks(), variants);
  }

  @Override
  public Next replayed(CatchUp catchUp, Position barrier) {
    reshaped = false;
    refuted = null;
    all.caughtUp(
        tableSpool,
        new TableSpool.End(
            layout == null ? catchUp.until() : barrier,
            requireNonNullElse(later, catchUp.replay().course().shape()),
            later == null));
    return new Next.Done();
  }

  @Override
  public Next failed(CatchUp catchUp, RuntimeException error) {
    if (!catchUp.isReplaying() || error instanceof Fault.Conflict) {
      return new Next.Plan(this, error);
    }
    fail(error, requireNonNullElse(later, catchUp.replay().course().shape()), layout == null);
    return new Next.Fail(null);
  }

  @Override
  public void ended(CatchUp catchUp) {
    if (catchUp.state() == CatchUp.State.FAILED) {
      detach();
    }
  }
}
