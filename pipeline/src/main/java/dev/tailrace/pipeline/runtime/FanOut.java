package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Changes;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.state.Ledger;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.pipeline.transform.Transform;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * One stream's way to the sinks: transforms each batch once, and gives every mirror what it lacks
 * of it.
 *
 * <p>A table that has a bridge is followed for its bridges alone, in the shapes that the log has.
 */
final class FanOut {
  private final Mirrors mirrors;
  private final Ledger ledger;
  private final SinkLinks links;
  private final CopySchedule copies;
  private final Planner planner;
  private final BufferAllocator allocator;
  private final Map<Mirror, Order.Publish> bridges;
  private final List<Mirror> joining;
  private final Map<TableId, Transform> transforms = new HashMap<>();

  FanOut(
      List<Mirror> ready,
      Mirrors mirrors,
      SinkLinks links,
      CopySchedule copies,
      Planner planner,
      BufferAllocator allocator) {
    this.mirrors = mirrors;
    this.ledger = mirrors.ledger();
    this.links = links;
    this.copies = copies;
    this.planner = planner;
    this.allocator = allocator;
    this.bridges = new TreeMap<>(copies.bridges());
    Set<TableId> bridged = bridges.keySet().stream().map(Mirror::table).collect(toSet());
    this.joining = ready.stream().filter(mirror -> !bridged.contains(mirror.table())).toList();
  }

  private List<Mirror> all() {
    return Stream.concat(joining.stream(), bridges.keySet().stream()).toList();
  }

  /** Where the stream must start, if anybody wants it. */
  Optional<Position> start() {
    return ledger.start(all());
  }

  List<Source.Follow> follows() {
    List<Source.Follow> follows = new ArrayList<>();
    for (List<Mirror> group :
        all().stream()
            .collect(Collectors.groupingBy(Mirror::table, TreeMap::new, Collectors.toList()))
            .values()) {
      Shape shape = requireNonNull(mirrors.stamp(group.get(0))).shape();
      // The bridges of one table come from one copy.
      Order.Publish bridge = bridges.get(group.get(0));
      if (bridge == null) {
        reshape(shape);
      }
      follows.add(
          new Source.Follow(
              shape,
              ledger.start(group).orElseThrow(),
              bridge == null
                  ? null
                  : new Source.Past(
                      bridge.position(),
                      Optional.ofNullable(bridge.copy().taken())
                          .map(CopyTarget.Taken::shape)
                          .orElse(null),
                      bridge.copy().getsRows(),
                      this::reshape)));
    }
    return follows;
  }

  private void reshape(Shape shape) {
    transforms.put(shape.table(), planner.transform(shape));
  }

  /** Once the stream is open. */
  void attach(Inlet inlet) {
    joining.forEach(ledger::attach);
    bridges.values().stream()
        .map(Order.Publish::position)
        .distinct()
        .forEach(inlet::requestBarrierAt);
    links
        .all()
        .forEach(
            link ->
                link.windows.send(
                    new Order.Attach(tablesIn(link, joining), tablesIn(link, bridges.keySet()))));
  }

  private static Set<TableId> tablesIn(SinkLink link, Collection<Mirror> mirrors) {
    return mirrors.stream()
        .filter(mirror -> mirror.sink().equals(link.name))
        .map(Mirror::table)
        .collect(Collectors.toCollection(TreeSet::new));
  }

  /**
   * Whether a bridge of this stream is still on its way, so that closing the stream would lose
   * work.
   */
  boolean bridging() {
    bridges
        .entrySet()
        .removeIf(bridge -> !bridge.getValue().equals(copies.bridges().get(bridge.getKey())));
    return !bridges.isEmpty();
  }

  /** Has the bridges committed that a barrier covers. */
  void reached(Position barrier) {
    if (bridging()) {
      bridges.forEach(
          (mirror, bridge) -> {
            if (barrier.covers(bridge.position())) {
              copies.crossed(mirror);
            }
          });
    }
  }

  private List<Mirror> takers(TableId table) {
    boolean bridging = bridging();
    return links.names().stream()
        .map(sink -> new Mirror(sink, table))
        .filter(
            mirror ->
                ledger.attached().contains(mirror) || (bridging && bridges.containsKey(mirror)))
        .toList();
  }

  /** Takes changes or a truncate. The caller keeps the batch. */
  void send(Batch batch, Position last) {
    List<Mirror> takers = takers(batch.table());
    if (takers.isEmpty()) {
      return;
    }
    Transform transform = requireNonNull(transforms.get(batch.table()));
    try (Batch transformed = transform.apply(batch, allocator)) {
      for (Mirror mirror : takers) {
        Batch fresh = unseen(transformed, mirror, last);
        // A bridge's rows are followed by a copy, which makes the hole good.
        if (fresh != null && !bridges.containsKey(mirror) && transform.leavesHoles(fresh)) {
          fresh.close();
          mirrors.outdated(
              mirror, "a row came into `where` with a large value that the log left out");
        } else if (fresh != null) {
          links.of(mirror).write(fresh, transform.shape());
        }
      }
    } catch (Fault.Stale e) {
      stopFollowing(batch.table(), last, e);
    }
  }

  /** A new reference to what the mirror lacks of a batch, or null if it has it all. */
  private @Nullable Batch unseen(Batch batch, Mirror mirror, Position last) {
    Changes changes = batch.changes();
    if (changes == null) {
      return (batch.signal() == null || ledger.skips(mirror, last)) ? null : batch.retain();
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
    return rows.length == 0 ? null : batch.select(rows).compact(allocator);
  }

  /** No more of this table comes. A mirror that is already past the fault rejoins in a replay. */
  void stopFollowing(TableId table, Position at, Fault fault) {
    for (Mirror mirror : takers(table)) {
      boolean bridge = bridges.remove(mirror) != null;
      if (!ledger.skips(mirror, at)) {
        // A new copy would need the same bridge.
        mirrors.fail(
            mirror,
            bridge
                ? new Fault.Unfit(
                    "a change before its new copy cannot be read: "
                        + String.valueOf(fault.getMessage()).replaceFirst("\\.?$", ".")
                        + " A `resync` goes on without the changes up to its copy.")
                : fault);
      } else if (!bridge) {
        mirrors.detach(mirror);
      }
    }
  }
}
