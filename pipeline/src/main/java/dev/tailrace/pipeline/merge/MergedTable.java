package dev.tailrace.pipeline.merge;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.store.Stash;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.commons.lang3.ObjectUtils;
import org.jspecify.annotations.Nullable;

/**
 * One merged table of a sink. Its members' rows wait in the stash, since any of them may be thrown
 * away by itself, and are written together at the commit. The sink's thread commits; any may scan.
 */
final class MergedTable {
  /** What all merged tables of a sink share. */
  record Shared(
      TableStore sink,
      Stash stash,
      Function<TableId, Merges.Member> config,
      Connector.Feed feed,
      Connector.Context context) {}

  final TableId id;
  private final Shared shared;
  // Those that were compared with the source since the table was found altered.
  private final Set<TableId> compared = ConcurrentHashMap.newKeySet();
  private final Map<TableId, String> gaps = new TreeMap<>();
  private volatile @Nullable Members members;
  private volatile boolean known;
  private volatile @Nullable Set<TableId> present;

  private @Nullable String damage;

  MergedTable(TableId id, Shared shared) {
    this.id = id;
    this.shared = shared;
  }

  TableStore sink() {
    return shared.sink;
  }

  Stash stash() {
    return shared.stash;
  }

  Connector.Context context() {
    return shared.context;
  }

  Function<byte[], Position> positions() {
    return shared.feed.positions();
  }

  Merges.Member config(TableId member) {
    return shared.config.apply(member);
  }

  /** The sink is asked again the next time. */
  void forget() {
    known = false;
  }

  private @Nullable Members load() {
    if (!known) {
      Optional<Sink.Stored> stored =
          sink().stored(id).filter(found -> Members.areIn(found.stamp()));
      adopt(stored.map(found -> of(found.stamp())).orElse(null));
      damage = stored.map(Sink.Stored::altered).orElse(null);
      known = true;
    }
    return members;
  }

  /** A lake then gets ready while the log is still being read, and not at the commit. */
  void expectChanges() {
    try {
      if (members != null && shared.feed.mode() == Mode.MIRROR && sink() instanceof LakeSink lake) {
        lake.expectChanges(id);
      }
    } catch (Fault e) {
      // The commit meets it too, and knows whose it is.
    }
  }

  private Members of(Stamp stamp) {
    Members last = members;
    return (last != null && last.stamp.equals(stamp)) ? last : Members.read(stamp);
  }

  Optional<Sink.Stored> stored(TableId table) {
    Members all = load();
    Members.Member member = all == null ? null : all.all.get(table);
    if (member == null) {
      return Optional.empty();
    }
    boolean moved =
        shared.feed.mode() == Mode.MIRROR
            && !(member.value().equals(config(table).value())
                && requireNonNull(all).schema().column(0).name().equals(config(table).column()));
    return Optional.of(
        new Sink.Stored(
            member.stamp(),
            ObjectUtils.firstNonNull(
                damage, member.gap(), moved ? "its source_column changed" : null)));
  }

  /** Whether the last catalog scan lacked a member. */
  boolean isGone(TableId member) {
    Set<TableId> last = present;
    return last != null && !last.contains(member);
  }

  /** See {@link Misfits}. It does not connect. */
  Map<TableId, String> misfits(List<Shape> scanned) {
    present = scanned.stream().map(Shape::table).collect(Collectors.toSet());
    if (shared.feed.history(id) != null) {
      return scanned.stream()
          .collect(
              toMap(
                  Shape::table,
                  any ->
                      "`keep` does not work on a merged table. Take it from "
                          + id
                          + ", and restart. A changelog has the deleted rows."));
    }
    return new Misfits(id, members, scanned, shared.config, shared.feed.mode()).find();
  }

  TableStore.Scan scan(TableId table, Region region) {
    // An earlier run may have given it another value.
    String value =
        Optional.ofNullable(members)
            .map(all -> all.all.get(table))
            .map(Members.Member::value)
            .orElse(config(table).value());
    TableStore.Scan scan = sink().scan(id, MemberScan.region(List.of(value)));
    try {
      Members.Member member = of(scan.stamp()).all.get(table);
      if (member == null || !member.value().equals(value)) {
        throw new Fault.Conflict("the mirror took a newer commit meanwhile");
      }
      if (region.equals(Region.all())) {
        compared.add(table);
      }
      return new MemberScan(this, scan, member);
    } catch (RuntimeException e) {
      scan.close();
      throw e;
    }
  }

  Optional<String> olderRows(String until) {
    return sink()
        .olderRows(id, until)
        .or(
            () ->
                Optional.ofNullable(load())
                    .filter(all -> all.exposed && sink() instanceof LakeSink)
                    .map(
                        any ->
                            "in deleted rows of the files of "
                                + id
                                + " until they are compacted, and then in its snapshots until those expire."));
  }

  /** Throws a {@link Fault} that may concern any of the members. */
  MergedCommit.Result prepare(List<TableCommit> commits) {
    Members before = load();
    if (before == null && sink().stored(id).isPresent()) {
      throw new Fault.Unfit(
          "the sink has "
              + id
              + " as a table of its own, and not as a merged one. Drop or rename it there, or give `into` another name; then run `tailrace resume`.");
    }
    for (TableCommit commit : commits) {
      Members.Member member = before == null ? null : before.all.get(commit.table());
      commit.requireExpected(member == null ? null : member.stamp());
      if (member != null && member.gap() != null && !MergedCommit.isCopy(commit)) {
        throw new Fault.Stale(requireNonNull(member.gap()));
      }
    }
    return new MergedCommit(this, before, commits)
        .prepare(damage, member -> !compared.contains(member));
  }

  void committed(Members next, List<TableCommit> commits) {
    adopt(next);
    commits.stream().filter(MergedCommit::isCopy).map(TableCommit::table).forEach(gaps::remove);
    damage = null;
    compared.clear();
  }

  /** A commit whose outcome was unknown may have cost members their rows too. */
  private void adopt(@Nullable Members next) {
    Members before = members;
    if (before != null && next != null) {
      next.all.forEach(
          (table, member) -> {
            Members.Member old = before.all.get(table);
            if (member.gap() != null && old != null && old.gap() == null) {
              gaps.put(table, requireNonNull(member.gap()));
            }
          });
    }
    members = next;
  }

  /** What follows from a commit that certainly failed. */
  enum Blame {
    /** It is one of the members', so they are tried in halves. */
    SOME,
    ALL,
    /** The table cannot be read, so the same copy is to begin it anew. */
    TABLE,
    /** Another copy would fail as this one did, and the other members must not pay for it. */
    COPY
  }

  Blame failed(List<TableCommit> commits, RuntimeException error) {
    boolean stale = error instanceof Fault.Stale || error instanceof StoredRows.Unreadable;
    boolean copies = commits.stream().allMatch(MergedCommit::isCopy);
    boolean wasDamaged = damage != null;
    if (stale || wasDamaged) {
      forget();
    }
    if (stale && !wasDamaged) {
      Members all = load();
      if (damage == null && copies && error instanceof StoredRows.Unreadable) {
        damage = String.valueOf(error.getMessage());
      }
      if (damage != null && all != null) {
        all.all.keySet().forEach(table -> gaps.put(table, requireNonNull(damage)));
        return copies ? Blame.TABLE : Blame.ALL;
      }
    }
    if (commits.size() > 1 && (stale || error instanceof Fault.Unfit)) {
      return Blame.SOME;
    }
    return (stale && copies && members != null) ? Blame.COPY : Blame.ALL;
  }

  /** The members whose rows have lost their standing since the last call, each with why. */
  Map<TableId, String> takeGaps() {
    Map<TableId, String> taken = Map.copyOf(gaps);
    gaps.clear();
    return taken;
  }

  /** Another program has changed it. */
  void altered(String how) {
    forget();
    Optional.ofNullable(load())
        .ifPresent(all -> all.all.keySet().forEach(table -> gaps.put(table, how)));
  }
}
