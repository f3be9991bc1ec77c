package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.store.Sql;
import java.math.BigInteger;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Sessions that all see one state of some tables. The server cannot share a snapshot, so they take
 * theirs while nothing is written to those tables.
 */
final class MysqlSnapshot implements Snapshot {
  private static final long RANGE_BYTES = 32 << 20;
  private static final int LOCK_TIMED_OUT = 1205;
  private static final Set<Integer> CANNOT_LOCK = Set.of(1044, 1142, LOCK_TIMED_OUT, 1213);

  private final Sessions sessions;
  private final Binlog binlog;
  private final Catalog catalog;
  private final List<Connection> open = new CopyOnWriteArrayList<>();
  private final BlockingQueue<Connection> idle = new LinkedBlockingQueue<>();
  // By table, its bytes and its rows as the server estimates them.
  private final Map<TableId, long[]> sizes = new HashMap<>();
  private final Map<TableId, Shape> shapes;
  private final Commit commit;

  MysqlSnapshot(
      Sessions sessions, Binlog binlog, Catalog catalog, Set<TableId> tables, int parallelism) {
    this.sessions = sessions;
    this.binlog = binlog;
    this.catalog = catalog;
    try (Connection control = sessions.borrow()) {
      Sql.each(
          control,
          "select table_schema, table_name, data_length, table_rows from information_schema.tables where table_type = 'BASE TABLE'",
          row ->
              sizes.put(
                  new TableId(row.getString(1), row.getString(2)),
                  new long[] {row.getLong(3), row.getLong(4)}));
      sizes.keySet().retainAll(tables);
      int count =
          sizes.values().stream().mapToLong(size -> size[0]).sum() > RANGE_BYTES ? parallelism : 1;
      while (open.size() < count) {
        open.add(sessions.borrow());
      }
      commit = Commit.now(binlog.dated(begin(control)));
      idle.addAll(open);
      catalog.forget();
      shapes = catalog.survey().shapes();
    } catch (SQLException | RuntimeException e) {
      close();
      throw e instanceof SQLException sql ? sessions.fault(sql) : (RuntimeException) e;
    }
  }

  /**
   * MariaDB tells each session where its snapshot lies in the log, so a lock is needed only if they
   * differ.
   */
  private BinlogPosition begin(Connection control) throws SQLException {
    if (sessions.isMariaDb()) {
      startAll();
      if (place(open.get(0)).equals(place(open.get(open.size() - 1)))) {
        return place(open.get(0));
      }
    }
    try {
      // Only outside autocommit does the lock wait for open transactions that have written.
      control.setAutoCommit(false);
      lock(control);
      startAll();
      return sessions.isMariaDb() ? place(open.get(0)) : binlog.end(control);
    } catch (SQLException e) {
      if (!CANNOT_LOCK.contains(e.getErrorCode())) {
        throw e;
      }
      if (!sessions.isMariaDb()) {
        throw new Fault.Transient(
            "A copy must hold off writes to its tables for an instant, and could not: "
                + e.getMessage()
                + ". It needs the privilege LOCK TABLES, and a moment with no long transaction on them",
            e);
      }
      while (open.size() > 1) {
        sessions.evict(open.remove(1));
      }
      return place(open.get(0));
    } finally {
      Sql.execute(control, "unlock tables");
    }
  }

  /**
   * In MySQL new writers pass a lock that waits to read, so on a busy table only one that waits to
   * write is ever granted.
   */
  private void lock(Connection control) throws SQLException {
    try {
      lock(control, " read");
    } catch (SQLException e) {
      if (sessions.isMariaDb() || e.getErrorCode() != LOCK_TIMED_OUT) {
        throw e;
      }
      lock(control, " write");
    }
  }

  private void lock(Connection control, String mode) throws SQLException {
    if (!sizes.isEmpty()) {
      Sql.execute(
          control,
          sizes.keySet().stream()
              .map(table -> Sessions.name(table) + mode)
              .collect(joining(", ", "lock tables ", "")));
    }
  }

  private void startAll() throws SQLException {
    for (Connection session : open) {
      Sql.execute(session, "start transaction with consistent snapshot, read only");
      Sql.execute(session, "savepoint start");
    }
  }

  private BinlogPosition place(Connection session) throws SQLException {
    List<String> parts =
        Sql.query(
            session,
            "show status where variable_name in ('binlog_snapshot_file', 'binlog_snapshot_position')",
            row -> row.getString(2));
    return BinlogPosition.of(binlog.server(session), parts.get(0), Long.parseLong(parts.get(1)), 0);
  }

  @Override
  public Commit commit() {
    return commit;
  }

  @Override
  public Plan plan(TableId table) {
    Shape shape = shapes.get(table);
    long[] size = sizes.get(table);
    if (shape == null || size == null) {
      throw Snapshot.gone();
    }
    List<@Nullable BigInteger> bounds = new ArrayList<>();
    bounds.add(null);
    bounds.addAll(splits(shape, size[0] / RANGE_BYTES + 1));
    bounds.add(null);
    return new Plan(
        shape,
        IntStream.range(0, bounds.size() - 1)
            .<Range>mapToObj(
                i -> new KeyRange(shape, new Part(i), bounds.get(i), bounds.get(i + 1)))
            .toList(),
        size[1]);
  }

  /** The outer ranges have no bounds, so any splits will do. */
  private List<BigInteger> splits(Shape shape, long count) {
    Definition definition = Definition.of(shape);
    if (count == 1
        || definition.key().isEmpty()
        || !definition.attributes().get(shape.input().key().get(0)).type().endsWith("int")) {
      return List.of();
    }
    return sessions.with(
        session ->
            Sql.one(
                session,
                "select coalesce(min(%1$s), 0), coalesce(max(%1$s), 0) from %2$s"
                    .formatted(
                        Sessions.name(definition.key().get(0)), Sessions.name(shape.table())),
                row -> {
                  BigInteger least = row.getBigDecimal(1).toBigInteger();
                  BigInteger span = row.getBigDecimal(2).toBigInteger().subtract(least);
                  return LongStream.range(1, count)
                      .mapToObj(
                          i ->
                              least.add(
                                  span.multiply(BigInteger.valueOf(i))
                                      .divide(BigInteger.valueOf(count))))
                      .distinct()
                      .toList();
                }));
  }

  void read(KeyRange range, RowWriter out) {
    Connection session = take();
    RuntimeException failure = null;
    try {
      try (Statement statement = session.createStatement()) {
        try {
          range.read(statement, catalog.cells(range.shape()), out);
        } catch (RuntimeException e) {
          failure = e;
          // The other tables need this session, and closing would first read the rest of the range.
          statement.cancel();
        }
      } catch (SQLException e) {
        if (failure == null) {
          throw e;
        }
      }
      // This lets go of the table, for which an ALTER TABLE would wait.
      Sql.execute(session, "rollback to savepoint start");
      idle.add(session);
    } catch (SQLException e) {
      open.remove(session);
      sessions.evict(session);
      failure =
          requireNonNullElse(
              failure, new Fault.Transient(String.valueOf(sessions.fault(e).getMessage()), e));
    }
    if (failure != null) {
      throw failure;
    }
  }

  private Connection take() {
    try {
      while (!open.isEmpty()) {
        Connection session = idle.poll(100, TimeUnit.MILLISECONDS);
        if (session != null) {
          return session;
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    throw new Fault.Transient("the copy of another table ended its snapshot");
  }

  @Override
  public void close() {
    List.copyOf(open).forEach(sessions::evict);
    open.clear();
  }
}
