package dev.tailrace.source.postgres;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.pgwire.Connections;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * A slot's snapshot, exported again from an ordinary session so that the slot need not pin the log.
 */
final class PostgresSnapshot implements Snapshot {
  /** A range holds a lock and becomes a file, so it should be neither slow nor tiny. */
  private static final long RANGE_BYTES = 512L << 20;

  private static final long SPLIT_ABOVE_BYTES = 16L << 20;

  private final Connections connections;
  private final Connection holder;
  private final String name;
  private final Commit commit;
  private final Tables.Look look;
  private final Map<TableId, Fault> unpublished;
  private final int parallelism;

  PostgresSnapshot(
      Connections connections,
      Connection holder,
      String name,
      Commit commit,
      Tables.Look look,
      Map<TableId, Fault> unpublished,
      int parallelism) {
    this.connections = connections;
    this.holder = holder;
    this.name = name;
    this.commit = commit;
    this.look = look;
    this.unpublished = unpublished;
    this.parallelism = parallelism;
  }

  static String adopt(String snapshot) {
    return "set transaction isolation level repeatable read, read only; set transaction snapshot "
        + Sql.literal(snapshot);
  }

  @Override
  public Commit commit() {
    return commit;
  }

  @Override
  public Plan plan(TableId table) {
    Shape shape = look.survey().shapes().get(table);
    Relation relation = look.relations().get(table);
    if (shape == null || relation == null || !relation.published()) {
      throw unpublished.getOrDefault(
          table, new Fault.Stale("it changed just as its last copy began"));
    }
    List<Range> ranges = new ArrayList<>();
    relation.leaves().forEach(leaf -> split(shape, leaf, ranges));
    if (ranges.isEmpty()) {
      ranges.add(new PageRange(shape, new Part(0), name, null, 0, 0, PageRange.END));
    }
    return new Plan(
        shape, ranges, relation.leaves().stream().mapToLong(Relation.Leaf::estimatedRows).sum());
  }

  private void split(Shape shape, Relation.Leaf leaf, List<Range> ranges) {
    // On another session, since this takes a lock, and a failure would end the snapshot's
    // transaction.
    long[] size =
        connections.with(
            connection ->
                Sql.one(
                    connection,
                    "select pg_relation_size(oid) / current_setting('block_size')::int, pg_table_size(oid) from (values (?::int8::oid)) leaf(oid)",
                    row -> new long[] {row.getLong(1), row.getLong(2)},
                    leaf.oid()));
    long pages = size[0];
    long wanted =
        size[1] <= SPLIT_ABOVE_BYTES
            ? 1
            : (size[1] / (RANGE_BYTES * parallelism) + 1) * parallelism;
    long count = Math.max(1, Math.min(pages, wanted));
    for (long i = 0; i < count; i++) {
      ranges.add(
          new PageRange(
              shape,
              new Part(ranges.size()),
              name,
              leaf.id(),
              leaf.oid(),
              pages * i / count,
              i + 1 == count ? PageRange.END : pages * (i + 1) / count));
    }
  }

  @Override
  public void close() {
    try {
      holder.close();
    } catch (SQLException alreadyBroken) {
      // The snapshot ended with its session.
    }
  }
}
