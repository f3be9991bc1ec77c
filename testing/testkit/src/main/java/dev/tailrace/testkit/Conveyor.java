package dev.tailrace.testkit;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A load whose every state can be told from the table alone. Row 0 has the number of its table's
 * last transaction, each of which drops the oldest row and adds a new one.
 */
public final class Conveyor implements AutoCloseable {
  private static final int ROWS = 20;

  private final AtomicBoolean stopped = new AtomicBoolean();
  private final FutureTask<Integer> load;

  /** The statements that make a table, in any dialect. */
  public static String[] create(String table) {
    return new String[] {
      "create table " + table + " (id int primary key, v int not null)",
      IntStream.rangeClosed(0, ROWS)
          .mapToObj(id -> "(" + id + ", " + -id + ")")
          .collect(joining(", ", "insert into " + table + " values ", ""))
    };
  }

  public Conveyor(Callable<Connection> sessions, List<String> tables) {
    load =
        new FutureTask<>(
            () -> {
              int count = 0;
              try (Connection session = sessions.call()) {
                session.setAutoCommit(false);
                for (; !stopped.get(); Thread.sleep(10)) {
                  String table = tables.get(count++ % tables.size());
                  int next =
                      Sql.one(
                              session,
                              "select cast(v as decimal) from "
                                  + table
                                  + " where id = 0 for update",
                              row -> row.getInt(1))
                          + 1;
                  Sql.update(session, "delete from " + table + " where id = ?", next);
                  Sql.update(session, "update " + table + " set v = ? where id = 0", next);
                  Sql.update(
                      session,
                      "insert into " + table + " (id, v) values (?, ?)",
                      next + ROWS,
                      -next - ROWS);
                  session.commit();
                }
              }
              return count;
            });
    new Thread(load).start();
  }

  /**
   * The transaction after which a table had just these rows, each as "id v". Fails if there was
   * none.
   */
  public static int stateOf(List<String> rows) {
    int last =
        Integer.parseInt(
            rows.stream()
                .filter(row -> row.startsWith("0 "))
                .findFirst()
                .orElseThrow()
                .substring(2));
    assertThat(rows)
        .containsExactlyInAnyOrderElementsOf(
            Stream.concat(
                    Stream.of("0 " + last),
                    IntStream.rangeClosed(last + 1, last + ROWS).mapToObj(id -> id + " " + -id))
                .toList());
    return last;
  }

  @Override
  public void close() throws ExecutionException, InterruptedException {
    stopped.set(true);
    assertThat(load.get()).isPositive();
  }
}
