package dev.tailrace.daemon;

import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.reader.Lake;
import dev.tailrace.testkit.Conveyor;
import java.sql.Connection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.data.IcebergGenerics;

/**
 * Tenants whose tables are merged, and migrated one by one under load while the daemon is killed.
 * Each has a {@link Conveyor}, so its rows in any snapshot tell whether they are a state of it.
 *
 * @param widening makes column v of a table %s a bigint
 */
record Tenants(Rig rig, Callable<Connection> sessions, String prefix, String widening) {
  private static final int COUNT = 60;
  private static final int KILLS = Integer.getInteger("tailrace.kills", 3);

  private String table(int tenant) {
    return prefix + tenant + ".orders";
  }

  /** For the end of the config. */
  String merge() {
    return "tables: {'%s*.orders': {into: public.orders, source_column: {name: tenant, value: '{schema}'}}}"
        .formatted(prefix);
  }

  private void execute(String... statements) throws Exception {
    try (Connection session = sessions.call()) {
      for (String statement : statements) {
        Sql.execute(session, statement);
      }
    }
  }

  private void create(int tenant) throws Exception {
    execute("create schema " + prefix + tenant);
    execute(Conveyor.create(table(tenant)));
  }

  void run() throws Exception {
    for (int tenant = 0; tenant < COUNT - 1; tenant++) {
      create(tenant);
    }
    Random random = new Random(Long.getLong("tailrace.seed", 0));
    int migrated = 0;
    try (Conveyor load =
        new Conveyor(sessions, IntStream.range(0, COUNT - 1).mapToObj(this::table).toList())) {
      for (int kill = 1; kill <= KILLS; kill++) {
        Process daemon = rig.start();
        if (kill % 3 != 2) {
          rig.awaitStreaming();
        }
        for (; migrated < (COUNT - 1) * kill / KILLS; migrated++) {
          execute(
              "alter table " + table(migrated) + " add tier int default 7",
              widening.formatted(table(migrated)));
          Thread.sleep(random.nextInt(300));
        }
        assertThat(daemon.isAlive()).as(rig::log).isTrue();
        daemon.destroyForcibly().waitFor();
      }
    }
    create(COUNT - 1);
    rig.ok(rig.tryOnce());
    rig.assertVerified();
    assertThat(
            rig.sql(
                "select count(distinct tenant), count(*), count(tier), any_value(typeof(v)) from orders",
                "--sink",
                "lake"))
        .containsExactly("60 1260 1239 BIGINT");
    assertEachSnapshotHasStates();
  }

  private void assertEachSnapshotHasStates() {
    Map<String, Integer> states = new HashMap<>();
    try (Lake lake = rig.lake()) {
      org.apache.iceberg.Table merged = lake.table("public", "orders");
      assertThat(merged.snapshots()).hasSizeGreaterThan(KILLS);
      for (Snapshot snapshot : merged.snapshots()) {
        Map<String, List<String>> rows =
            Lake.rows(IcebergGenerics.read(merged).useSnapshot(snapshot.snapshotId())).stream()
                .collect(
                    groupingBy(
                        row -> (String) row.getField("tenant"),
                        Collectors.mapping(
                            row -> row.getField("id") + " " + row.getField("v"),
                            Collectors.toList())));
        assertThat(rows.keySet()).as("no member loses its rows").containsAll(states.keySet());
        rows.forEach(
            (tenant, own) -> {
              int state = Conveyor.stateOf(own);
              assertThat(state).as(tenant).isGreaterThanOrEqualTo(states.getOrDefault(tenant, 0));
              states.put(tenant, state);
            });
      }
    }
    assertThat(states).hasSize(COUNT);
  }
}
