package dev.tailrace.pipeline.merge;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.config.TableSettings;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.store.Stash;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * A sink as the runtime uses it: with a table for each of the source's, in the source's columns.
 * Behind that, members share a merged table, and mirrors may have {@link MetadataColumns}. The
 * runtime adds the cells of those to its batches, and to the schema of a copy.
 */
public final class SinkTables implements TableStore {
  public final MetadataColumns metadata;
  private final TableStore sink;
  private final TableSettings settings;
  private final MergedTable.Shared shared;
  private final Stash stash;
  private final Map<TableId, Optional<Merges.Member>> members = new ConcurrentHashMap<>();
  private final Map<TableId, MergedTable> merged = new ConcurrentHashMap<>();
  // By table, those that its checkpoint has.
  private final Map<TableId, MetadataColumns> present = new ConcurrentHashMap<>();

  public SinkTables(
      TableStore sink, MetadataColumns metadata, Connector.Feed feed, Connector.Context context) {
    this.sink = sink;
    this.metadata = metadata;
    this.settings = feed.settings();
    this.stash =
        new Stash(
            feed,
            new Connector.Context(
                context.pipeline(),
                context.stateDir().resolve("merged"),
                context.allocator(),
                context.bufferBytes(),
                context.parallelism(),
                context.plugins()));
    this.shared =
        new MergedTable.Shared(sink, stash, table -> member(table).orElseThrow(), feed, context);
  }

  private Optional<Merges.Member> member(TableId table) {
    return settings.merges().entries().isEmpty()
        ? Optional.empty()
        : members.computeIfAbsent(table, settings::member);
  }

  /** The merged table that has a table's rows, if one has. */
  public Optional<TableId> into(TableId table) {
    return member(table).map(Merges.Member::into);
  }

  private Optional<MergedTable> merged(TableId table) {
    return into(table)
        .map(into -> merged.computeIfAbsent(into, first -> new MergedTable(into, shared)));
  }

  /**
   * Of the tables that the sink selects, those that cannot be written as they are, each with the
   * cause and the fix. It does not connect.
   */
  public Map<TableId, String> misfits(Collection<Shape> scanned) {
    Map<MergedTable, List<Shape>> groups = new HashMap<>();
    scanned.forEach(
        shape ->
            merged(shape.table())
                .ifPresent(
                    table -> groups.computeIfAbsent(table, first -> new ArrayList<>()).add(shape)));
    Map<TableId, String> found = new TreeMap<>();
    groups.forEach((table, shapes) -> found.putAll(table.misfits(shapes)));
    scanned.stream()
        .map(Shape::table)
        .filter(table -> merged.containsKey(table) && member(table).isEmpty())
        .forEach(
            table ->
                found.put(
                    table,
                    "other tables are merged into its name. Give their `into` another, or give this one `into` too, and restart."));
    return found;
  }

  /**
   * For the sink's thread: the members that have come to need a copy by no commit of their own,
   * each with why.
   */
  public Map<TableId, String> takeGaps() {
    Map<TableId, String> gaps = new TreeMap<>();
    merged.values().forEach(table -> gaps.putAll(table.takeGaps()));
    return gaps;
  }

  /**
   * For the sink's thread: another program has changed one of its tables. Returns whether that is a
   * merged one.
   */
  public boolean altered(TableId table, String how) {
    Optional.ofNullable(merged.get(table)).ifPresent(found -> found.altered(how));
    return merged.containsKey(table);
  }

  /** For the sink's thread: changes that replace rows of a member are on their way. */
  public void expectChanges(TableId member) {
    merged(member).ifPresent(MergedTable::expectChanges);
  }

  @Override
  public Optional<String> open() {
    merged.values().forEach(MergedTable::forget);
    return sink.open();
  }

  @Override
  public Optional<Stored> stored(TableId table) {
    return merged(table)
        .map(into -> into.stored(table))
        .orElseGet(() -> sink.stored(table).filter(found -> !Members.areIn(found.stamp())))
        .map(
            found -> {
              MetadataColumns has = MetadataColumns.in(found.stamp());
              present.put(table, has);
              return new Stored(
                  MetadataColumns.strip(found.stamp()),
                  (found.altered() != null || has.equals(metadata))
                      ? found.altered()
                      : "its metadata_columns changed");
            });
  }

  @Override
  public TableWriter writer(TableId table, TableSchema schema) {
    return member(table).isPresent() ? stash.writer() : sink.writer(table, metadata.extend(schema));
  }

  @Override
  public TableWriter writer(TableId table, TableCommit.Evolve first) {
    return member(table).isPresent() ? stash.writer() : sink.writer(table, extend(first));
  }

  private TableCommit.Evolve extend(TableCommit.Evolve step) {
    return new TableCommit.Evolve(
        metadata.extend(step.evolution(), stash.allocator()), step.fragments());
  }

  @Override
  public List<Fragment> rewrite(TableId table, Evolution evolution) {
    return member(table).isPresent()
        ? List.of()
        : sink.rewrite(table, metadata.extend(evolution, stash.allocator()));
  }

  @Override
  public TableWriter copyWriter(TableId table, TableSchema schema, String copy) {
    return member(table).isPresent() ? stash.writer() : sink.copyWriter(table, schema, copy);
  }

  @Override
  public List<Fragment> prepare(List<Fragment> copy) {
    return copy.stream().anyMatch(stash::has) ? copy : sink.prepare(copy);
  }

  @Override
  public void keep(List<Fragment> copy) {
    if (copy.stream().anyMatch(stash::has)) {
      stash.keep(copy);
    } else {
      sink.keep(copy);
    }
  }

  @Override
  public void resume(TableId table, List<Fragment> copy) {
    if (copy.stream().anyMatch(fragment -> stash.has(fragment) != member(table).isPresent())) {
      throw new Fault.Stale("its `into` has changed since its last copy began");
    }
    if (member(table).isPresent()) {
      stash.resume(copy);
    } else {
      sink.resume(table, copy);
    }
  }

  @Override
  public Staged without(
      TableId table, TableSchema schema, List<Fragment> copy, Iterator<Batch> removals) {
    return member(table).isPresent()
        ? stash.without(copy, removals)
        : sink.without(table, schema, copy, removals);
  }

  @Override
  public List<Outcome> commit(List<TableCommit> commits) {
    Map<TableId, Outcome> outcomes = new HashMap<>();
    List<TableCommit> plain = new ArrayList<>();
    Map<MergedTable, List<TableCommit>> groups = new LinkedHashMap<>();
    for (TableCommit commit : commits) {
      try {
        TableCommit extended = extend(commit);
        merged(commit.table())
            .map(into -> groups.computeIfAbsent(into, first -> new ArrayList<>()))
            .orElse(plain)
            .add(extended);
      } catch (Fault.Unfit e) {
        outcomes.put(commit.table(), new Outcome.Failed(e));
      }
    }
    try {
      new MergedRound(sink, outcomes).commit(plain, groups);
      Stream.concat(plain.stream(), groups.values().stream().flatMap(List::stream))
          .filter(commit -> outcomes.get(commit.table()) instanceof Outcome.Done)
          .forEach(commit -> present.put(commit.table(), MetadataColumns.in(commit.next())));
      return commits.stream().map(commit -> requireNonNull(outcomes.get(commit.table()))).toList();
    } finally {
      groups.values().stream()
          .flatMap(List::stream)
          .filter(
              commit ->
                  !(outcomes.get(commit.table()) instanceof Outcome.Failed failed
                      && failed.cause() instanceof Fault.Locked))
          .forEach(commit -> stash.delete(commit.fragments()));
    }
  }

  /** Only a copy gives a table other metadata columns. */
  private TableCommit extend(TableCommit commit) {
    Stamp expected = commit.expected();
    if (expected == null
        && member(commit.table()).isEmpty()
        && sink.stored(commit.table()).filter(found -> Members.areIn(found.stamp())).isPresent()) {
      throw new Fault.Unfit(
          "the sink has a merged table of that name. Drop or rename it there, and run `tailrace resume`.");
    }
    MetadataColumns has =
        expected == null ? metadata : present.getOrDefault(commit.table(), metadata);
    boolean copies =
        commit.steps().stream()
            .anyMatch(
                step ->
                    step instanceof TableCommit.Replace || step instanceof TableCommit.Reconciled);
    return new TableCommit(
        expected == null ? null : has.extend(expected),
        (copies ? metadata : has).extend(commit.next()),
        commit.steps().stream()
            .map(step -> step instanceof TableCommit.Evolve evolve ? extend(evolve) : step)
            .toList());
  }

  @Override
  public void discard(List<Fragment> fragments) {
    stash.delete(fragments.stream().filter(stash::has).toList());
    sink.discard(fragments.stream().filter(fragment -> !stash.has(fragment)).toList());
  }

  @Override
  public void abandon(String copy) {
    sink.abandon(copy);
  }

  @Override
  public Scan scan(TableId table, Region region) {
    Scan scan =
        merged(table)
            .map(into -> into.scan(table, region))
            .orElseGet(() -> sink.scan(table, region));
    return MetadataColumns.in(scan.stamp()).equals(MetadataColumns.NONE)
        ? scan
        : new ScanWithoutMetadata(scan, shared.context());
  }

  @Override
  public Optional<String> olderRows(TableId table, String until) {
    return merged(table)
        .map(into -> into.olderRows(until))
        .orElseGet(() -> sink.olderRows(table, until));
  }

  @Override
  public void store(String progress) {
    sink.store(progress);
  }

  /** The caller closes the sink. */
  @Override
  public void close() {}
}
