package dev.tailrace.pipeline.runtime.stream;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Variant;
import dev.tailrace.pipeline.runtime.catchup.CatchUp;
import dev.tailrace.pipeline.runtime.catchup.CatchUps;
import dev.tailrace.pipeline.runtime.catchup.Unseen;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.runtime.delivery.SinkOrder;
import dev.tailrace.pipeline.runtime.retention.Recorder;
import dev.tailrace.pipeline.runtime.retention.Recorders;
import dev.tailrace.pipeline.runtime.source.Course;
import dev.tailrace.pipeline.runtime.source.SourceOrder;
import dev.tailrace.pipeline.state.Ledger;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.transform.Transform;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One stream's way to the sinks and the spool: applies the rules to each batch, and gives each what
 * it lacks of it.
 *
 * <p>A table that has catch-ups to replay is followed for those of one course alone. Its other
 * mirrors wait for a later stream.
 */
final class FanOut {
  private final Mirrors mirrors;
  private final Ledger ledger;
  private final SinkLinks links;
  private final CatchUps catchUps;
  private final Recorders recorders;
  private final Reads reads;
  private final Map<TableId, List<CatchUp>> replaying = new TreeMap<>();
  // Those whose mirrors join, and stop at a position.
  private final List<CatchUp> stopping = new ArrayList<>();
  private final Map<TableId, List<Mirror>> joining = new TreeMap<>();
  private final Map<TableId, Recorder> recording = new TreeMap<>();
  private final Map<TableId, Ruled> ruled = new HashMap<>();

  FanOut(
      List<Mirror> ready,
      Mirrors mirrors,
      SinkLinks links,
      CatchUps catchUps,
      Recorders recorders,
      Reads reads) {
    this.mirrors = mirrors;
    this.ledger = mirrors.ledger();
    this.links = links;
    this.catchUps = catchUps;
    this.recorders = recorders;
    this.reads = reads;
    for (CatchUp catchUp : catchUps.unrouted()) {
      if (catchUp.staysOnStream()) {
        stopping.add(catchUp);
        continue;
      }
      List<CatchUp> ofTable =
          replaying.computeIfAbsent(catchUp.mirror.table(), table -> new ArrayList<>());
      if (ofTable.isEmpty() || ofTable.get(0).replay().course().equals(catchUp.replay().course())) {
        ofTable.add(catchUp);
      }
    }
    stopping.removeIf(catchUp -> replaying.containsKey(catchUp.mirror.table()));
    ready.stream()
        .filter(mirror -> !replaying.containsKey(mirror.table()))
        .forEach(
            mirror ->
                joining.computeIfAbsent(mirror.table(), table -> new ArrayList<>()).add(mirror));
    for (Recorder recorder : recorders.ready()) {
      TableId table = recorder.tableSpool.table();
      if (!replaying.containsKey(table)) {
        recording.put(table, recorder);
        joining.putIfAbsent(table, List.of());
      }
    }
  }

  private Stream<CatchUp> all() {
    return Stream.concat(replaying.values().stream().flatMap(List::stream), stopping.stream());
  }

  private static boolean isRouted(CatchUp catchUp) {
    return catchUp.isReplaying() && catchUp.route == CatchUp.Route.STREAM;
  }

  /** The catch-ups that this stream is bringing on. */
  List<CatchUp> routed() {
    return all().filter(FanOut::isRouted).toList();
  }

  private Position start(TableId table) {
    return Stream.concat(
            ledger.start(requireNonNull(joining.get(table))).stream(),
            Stream.ofNullable(recording.get(table)).map(recorder -> recorder.tableSpool.until()))
        .reduce(Position::meet)
        .orElseThrow();
  }

  /** Attaches everybody, and returns the order that starts the stream. */
  SourceOrder.Open open(long stream, Position now, Position head) {
    Map<Course, Position> courses = new LinkedHashMap<>();
    joining.forEach(
        (table, group) -> {
          // The checkpoints' shapes are all alike to it, and it may have more partitions.
          Shape shape = Optional.ofNullable(mirrors.scanned(table)).orElseGet(() -> stored(group));
          courses.put(Course.of(shape), start(table));
          Optional.ofNullable(recording.get(table))
              .ifPresent(recorder -> recorders.attach(recorder, shape));
          group.forEach(ledger::attach);
        });
    for (List<CatchUp> group : replaying.values()) {
      courses.put(
          group.get(0).replay().course(),
          group.stream().map(CatchUp::reached).reduce(Position::meet).orElseThrow());
    }
    courses.keySet().stream()
        .filter(course -> !course.isAsLogged())
        .map(Course::shape)
        .forEach(this::reshape);
    for (SinkLink link : links.all()) {
      link.send(
          new SinkOrder.Attach(
              ledger.attached().stream()
                  .filter(mirror -> mirror.sink().equals(link.name))
                  .map(Mirror::table)
                  .collect(Collectors.toCollection(TreeSet::new)),
              catchUps.opened(link.name)));
    }
    all().forEach(catchUp -> catchUps.route(catchUp, CatchUp.Route.STREAM));
    return new SourceOrder.Open(
        stream,
        courses.values().stream().reduce(Position::meet).orElse(now),
        courses,
        Stream.concat(all().map(CatchUp::until), Stream.of(head)).collect(toSet()));
  }

  private Shape stored(List<Mirror> group) {
    SortedMap<String, Variant> sinks = new TreeMap<>();
    group.forEach(
        mirror ->
            sinks.put(mirror.sink(), Variant.of(requireNonNull(mirrors.stamp(mirror)).shape())));
    Shape first = requireNonNull(mirrors.stamp(group.get(0))).shape();
    return Set.copyOf(sinks.values()).size() == 1
        ? first
        : first.varying(first.input(), List.of(), sinks);
  }

  void reshape(Shape shape) {
    ruled.put(shape.table(), new Ruled(shape, reads.planner, reads.allocator()));
  }

  private List<Mirror> attached(TableId table) {
    return joining.getOrDefault(table, List.of()).stream()
        .filter(ledger.attached()::contains)
        .toList();
  }

  private Optional<Recorder> recorder(TableId table) {
    return Optional.ofNullable(recording.get(table)).filter(Recorder::attached);
  }

  private List<CatchUp> replaying(TableId table) {
    return replaying.getOrDefault(table, List.of()).stream().filter(FanOut::isRouted).toList();
  }

  /** Takes changes or a truncate. The caller keeps the batch. */
  void send(Batch batch) {
    TableId table = batch.table();
    Ruled rules = ruled.get(table);
    if (rules == null) {
      return;
    }
    Position at = requireNonNull(batch.origin().position());
    try (Ruled.Results results = rules.new Results(batch)) {
      for (Mirror mirror : attached(table)) {
        try {
          Transform own = rules.of(mirror.sink());
          give(
                  results.of(own),
                  position -> ledger.skips(mirror, position),
                  fresh -> {
                    Transform.requireNoHoles(fresh, own.shape());
                    links.of(mirror).write(fresh.retain(), own.shape());
                  })
              .ifPresent(fault -> mirrors.outdated(mirror, String.valueOf(fault.getMessage())));
        } catch (Fault.Stale | Fault.Unfit e) {
          stop(mirror, at, () -> catchUps.unreadable(mirror, e));
        }
      }
      for (CatchUp catchUp : replaying(table)) {
        Predicate<Position> skips = position -> catchUp.reached().covers(position.forTable(table));
        try {
          for (String sink :
              catchUp.purpose instanceof Recorder recorder
                  ? recorder.sinks(rules.shape)
                  : List.of(catchUp.mirror.sink())) {
            Transform own = rules.of(sink);
            give(results.of(own), skips, fresh -> take(catchUp, fresh, sink, rules))
                .ifPresent(fault -> catchUps.fail(catchUp, fault));
          }
        } catch (Fault.Stale | Fault.Unfit e) {
          stop(catchUp, at, () -> catchUps.fail(catchUp, e));
        }
      }
      recorder(table)
          .ifPresent(
              recorder -> {
                try {
                  for (String sink : recorder.sinks(rules.shape)) {
                    var unused =
                        give(
                            results.of(rules.of(sink)),
                            recorder.tableSpool.until()::covers,
                            fresh -> recorder.take(fresh, sink));
                  }
                } catch (Fault.Stale | Fault.Unfit e) {
                  stop(recorder, at, () -> recorder.fail(e, rules.shape, false));
                }
              });
    }
  }

  private void take(CatchUp catchUp, Batch batch, String sink, Ruled rules) {
    if (catchUp.purpose instanceof Recorder recorder) {
      recorder.take(batch, sink);
    } else {
      catchUps.take(catchUp, batch, rules.of(sink).shape());
    }
  }

  /** Shows a taker what it lacks of a batch, if anything, and returns why it cannot take that. */
  private Optional<Fault> give(Batch batch, Predicate<Position> skips, Consumer<Batch> taker) {
    try (Batch fresh = Unseen.of(batch, skips, reads.allocator())) {
      if (fresh != null) {
        taker.accept(fresh);
      }
      return Optional.empty();
    } catch (Fault.Stale e) {
      return Optional.of(e);
    }
  }

  /** No more of this table comes, because of a change that cannot be carried. */
  void stopFollowing(TableId table, Position at, Fault fault) {
    if (fault instanceof Fault.Unsupported unsupported && recorder(table).isPresent()) {
      reads.planner.precedents.add(table, unsupported.fallback);
    }
    stop(
        table,
        at,
        mirror -> catchUps.unreadable(mirror, fault),
        catchUp -> catchUps.fail(catchUp, fault),
        recorder -> recorder.fail(fault, requireNonNull(ruled.get(table)).shape, false));
  }

  /** No more of this table comes, because the log has it in another shape. */
  void reshaped(TableId table, Position at, String description) {
    stop(
        table,
        at,
        mirror -> mirrors.reshape(mirror, description),
        catchUp -> catchUps.advance(catchUp, catchUp.purpose.reshaped(catchUp, description)),
        Recorder::reshape);
  }

  private void stop(
      TableId table,
      Position at,
      Consumer<Mirror> ofMirror,
      Consumer<CatchUp> ofCatchUp,
      Consumer<Recorder> ofRecorder) {
    recorder(table).ifPresent(recorder -> stop(recorder, at, () -> ofRecorder.accept(recorder)));
    attached(table).forEach(mirror -> stop(mirror, at, () -> ofMirror.accept(mirror)));
    replaying(table).forEach(catchUp -> stop(catchUp, at, () -> ofCatchUp.accept(catchUp)));
  }

  // In each of these, one that is already past the cause goes on in a replay.

  private void stop(Mirror mirror, Position at, Runnable otherwise) {
    if (ledger.skips(mirror, at)) {
      mirrors.detach(mirror);
    } else {
      otherwise.run();
    }
  }

  private static void stop(CatchUp catchUp, Position at, Runnable otherwise) {
    if (catchUp.reached().covers(at.forTable(catchUp.mirror.table()))) {
      catchUp.startOver();
    } else {
      otherwise.run();
    }
  }

  private static void stop(Recorder recorder, Position at, Runnable otherwise) {
    if (recorder.tableSpool.until().covers(at)) {
      recorder.detach();
    } else {
      otherwise.run();
    }
  }
}
