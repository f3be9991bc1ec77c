package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.Signal;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.ChangeStream;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.state.Ledger;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Follows the source's log for the attached mirrors, asks for barriers, and acknowledges what is
 * safe. A mirror joins only when a stream starts, so one that becomes ready causes a replay.
 */
final class StreamReader implements Receiver, AutoCloseable {
  private static final long FLUSH_MILLIS = 1000;
  // While a copy goes on, its finished tables wait this long for company before a replay.
  private static final long REJOIN_MILLIS = 10_000;

  private record Session(ChangeStream stream, Inlet inlet, long openedAt, Position head) {}

  private final Source source;
  private final Settings settings;
  private final Budget budget;
  private final Mirrors mirrors;
  private final Ledger ledger;
  private final SinkLinks links;
  private final SourceWatch watch;
  private @Nullable Session session;
  private @Nullable Position target;
  private @Nullable Position lastBarrier;
  private @Nullable Position acknowledged;
  private long barriers;
  private long now;
  private long nextBarrier;
  private long nextFlush;
  private boolean caughtUp;
  private boolean closeAtBarrier;
  private boolean closeNow;
  private int readyAtChange = -1;
  private List<Mirror> ready = List.of();

  StreamReader(
      Source source,
      Settings settings,
      Budget budget,
      Mirrors mirrors,
      SinkLinks links,
      SourceWatch watch) {
    this.source = source;
    this.settings = settings;
    this.budget = budget;
    this.mirrors = mirrors;
    this.ledger = mirrors.ledger();
    this.links = links;
    this.watch = watch;
  }

  boolean streaming() {
    return session != null;
  }

  /** How many barriers have been sent. */
  long barriers() {
    return barriers;
  }

  /** Whether a barrier, and so a look at the catalog, has covered this position. */
  boolean passed(Position position) {
    return lastBarrier != null && lastBarrier.covers(position);
  }

  /** Has this stream and every later one send a barrier as soon as it covers the position. */
  void aimAt(Position position) {
    target = position;
    if (session != null) {
      session.inlet().requestBarrierAt(position);
    }
  }

  void requestBarrier() {
    if (session != null) {
      session.inlet().requestBarrier();
    }
  }

  /** Opens, replays or polls the stream, whichever is due. */
  boolean step(long nowMillis, boolean copying) {
    now = nowMillis;
    Session open = session;
    if (open == null) {
      return open(copying);
    }
    if (!ready().isEmpty()) {
      closeNow |= ledger.attached().isEmpty();
      closeAtBarrier |= !copying || (caughtUp && now - open.openedAt() > REJOIN_MILLIS);
    }
    if (closeNow) {
      close();
      return true;
    }
    if (closeAtBarrier || (now >= nextBarrier && !links.anyCommitting())) {
      open.inlet().requestBarrier();
    }
    return poll(nowMillis);
  }

  /** Reads on, unless the budget is spent. */
  boolean poll(long nowMillis) {
    now = nowMillis;
    Session open = requireNonNull(session);
    if (budget.exhausted()) {
      open.inlet().flush();
      open.stream().keepAlive();
      return false;
    }
    boolean worked = true;
    try {
      worked = open.stream().poll();
    } catch (ChangeStream.Rejection rejection) {
      open.inlet().abandon(rejection.table());
      stopFollowing(rejection.table(), rejection.position(), rejection.fault());
    }
    if (now >= nextFlush) {
      nextFlush = now + FLUSH_MILLIS;
      if (worked) {
        open.inlet().requestFlush();
      } else {
        open.inlet().flush();
      }
    }
    return worked;
  }

  void keepAlive() {
    if (session != null) {
      session.stream().keepAlive();
    }
  }

  /** The mirrors that want the stream and are not on it. */
  private List<Mirror> ready() {
    if (readyAtChange != mirrors.changes()) {
      readyAtChange = mirrors.changes();
      ready =
          mirrors.all().stream()
              .filter(
                  mirror ->
                      mirrors.state(mirror).follows()
                          && !ledger.attached().contains(mirror)
                          && links.of(mirror).up())
              .toList();
    }
    return ready;
  }

  private boolean open(boolean copying) {
    // With nobody to follow for, a stream still lets the source's log move on; but a copy holds
    // that anyway.
    if ((ready().isEmpty() && (copying || watch.oldest().isEmpty())) || !links.positionsKnown()) {
      return false;
    }
    watch.refresh(now);
    if (watch.oldest().isEmpty()) {
      return true;
    }
    List<Mirror> joining = ready();
    List<Source.Follow> tables =
        joining.stream()
            .collect(Collectors.groupingBy(Mirror::table, TreeMap::new, Collectors.toList()))
            .values()
            .stream()
            .map(
                group ->
                    new Source.Follow(
                        requireNonNull(mirrors.stamp(group.get(0))).shape(),
                        ledger.start(group).orElseThrow()))
            .toList();
    Position head = target == null ? source.now() : target;
    Inlet inlet = new Inlet(budget.fit(settings.batch()), budget.allocator(), this);
    session =
        new Session(
            source.stream(ledger.start(joining).orElseGet(source::now), tables, inlet),
            inlet,
            now,
            head);
    inlet.requestBarrierAt(head);
    nextBarrier = now + settings.commitInterval().toMillis();
    joining.forEach(ledger::attach);
    readyAtChange = -1;
    for (SinkLink link : links.all()) {
      link.worker.send(
          new Order.Attach(
              joining.stream()
                  .filter(mirror -> mirror.sink().equals(link.name))
                  .map(Mirror::table)
                  .collect(Collectors.toCollection(TreeSet::new))));
    }
    return true;
  }

  @Override
  public void accept(Batch batch) {
    Position position = requireNonNull(batch.origin().position());
    if (batch.signal() instanceof Signal.Barrier) {
      barrier(position);
    } else if (batch.signal() instanceof Signal.NewShape shape) {
      stopFollowing(batch.table(), position, new Fault.Stale(shape.description()));
    } else {
      for (SinkLink link : links.all()) {
        Mirror mirror = new Mirror(link.name, batch.table());
        Batch fresh = ledger.attached().contains(mirror) ? unseen(batch, mirror, position) : null;
        if (fresh != null) {
          link.worker.send(new Order.Write(fresh));
        }
      }
    }
    batch.close();
  }

  /** A new reference to what the mirror lacks of a batch, or null if it has it all. */
  private @Nullable Batch unseen(Batch batch, Mirror mirror, Position last) {
    Changes changes = batch.changes();
    if (changes == null) {
      return ledger.skips(mirror, last) ? null : batch.retain();
    }
    int[] runs =
        IntStream.range(0, changes.runs())
            .filter(run -> !ledger.skips(mirror, changes.runCommit(run).position()))
            .toArray();
    if (runs.length == changes.runs()) {
      return batch.retain();
    }
    int[] rows =
        Arrays.stream(runs)
            .flatMap(run -> IntStream.range(changes.runStart(run), changes.runEnd(run)))
            .toArray();
    return rows.length == 0 ? null : batch.select(rows).compact(budget.allocator());
  }

  /**
   * The source sends no more of this table. A mirror that is already past the fault rejoins in a
   * replay.
   */
  private void stopFollowing(TableId table, Position at, Fault fault) {
    for (String sink : links.names()) {
      Mirror mirror = new Mirror(sink, table);
      if (ledger.attached().contains(mirror)) {
        if (ledger.skips(mirror, at)) {
          mirrors.detach(mirror);
        } else {
          mirrors.fail(mirror, fault);
        }
      }
    }
  }

  private void barrier(Position position) {
    Session open = requireNonNull(session);
    open.stream().settle();
    watch.checkCatalog();
    caughtUp |= position.covers(open.head());
    links.all().stream()
        .filter(SinkLink::up)
        .forEach(link -> link.commit(new Order.CommitAt(position, caughtUp)));
    lastBarrier = position;
    barriers++;
    nextBarrier = now + settings.commitInterval().toMillis();
    closeNow = closeAtBarrier;
  }

  /** Tells the source how much log no mirror needs. */
  void acknowledge() {
    if (session != null && lastBarrier != null && links.allEverLoaded()) {
      Position safe = ledger.acknowledgeable(lastBarrier);
      if (acknowledged == null || !acknowledged.covers(safe)) {
        session.stream().acknowledge(safe);
        acknowledged = safe;
      }
    }
  }

  /** Ends the stream, and throws away what came after its last barrier. */
  @Override
  public void close() {
    Session open = session;
    session = null;
    acknowledged = null;
    caughtUp = false;
    closeAtBarrier = false;
    closeNow = false;
    if (open != null) {
      List.copyOf(ledger.attached()).forEach(mirrors::detach);
      open.inlet().close();
      open.stream().close();
    }
  }
}
