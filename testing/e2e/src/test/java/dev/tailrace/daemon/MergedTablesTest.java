package dev.tailrace.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.verify.Verdict;
import dev.tailrace.servers.Link;
import dev.tailrace.testkit.TestDatabase;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tenants' tables share one table in each of the sinks that can merge. */
class MergedTablesTest extends RigTest {
  private static final List<String> MIRRORS = List.of("lake", "replica", "local");

  private static final String MERGE =
      "tables:\n  'tenant_*.orders': {into: public.orders, source_column: {name: tenant, value: '{schema}'}}\n";

  private final TestDatabase replica = new TestDatabase();

  @BeforeEach
  void create() {
    configure(MERGE);
    tenant("a", "id int primary key, v int", "(1, 10), (2, 20)");
    tenant("b", "id int primary key, v int", "(1, 11)");
  }

  @AfterEach
  void drop() {
    rig.stop();
    rig.eventually(replica::close);
  }

  private void configure(String more) {
    rig.configure(
        "tables: ['tenant_*.*']",
        """
          lake_log: {type: iceberg, warehouse: ./lake_log, mode: changelog}
          replica: {type: postgres, url: '%1$s'}
          replica_log: {type: postgres, url: '%1$s', mode: changelog, schema: {public: log, tenant_a: log_a, tenant_b: log_b}}
          local: {type: duckdb, path: ./local.duckdb}
          local_log: {type: duckdb, path: ./log.duckdb, mode: changelog}
        """
                .formatted(replica.url())
            + more);
  }

  private void tenant(String name, String columns, String rows) {
    db.execute(
        "create schema tenant_%1$s; create table tenant_%1$s.orders (%2$s); insert into tenant_%1$s.orders values %3$s"
            .formatted(name, columns, rows));
  }

  private void run(String... statements) {
    db.execute(statements);
    rig.ok(rig.tryOnce());
  }

  /** What each mirror answers, with the tenants' names cut short. */
  private List<String> answer(String query) {
    List<List<String>> answers =
        MIRRORS.stream()
            .map(
                sink ->
                    rig.sql(query, "--sink", sink).stream()
                        .map(row -> row.replace("tenant_", ""))
                        .toList())
            .toList();
    assertThat(answers).as("%s", MIRRORS).containsOnly(answers.get(0));
    return answers.get(0);
  }

  private List<String> rows() {
    return answer("from orders order by tenant, id");
  }

  private List<String> changes(String columns) {
    String query =
        "select concat_ws(' ', replace(tenant, 'tenant_', ''), _op, "
            + columns
            + ") from %s.orders order by tenant, _position, _seq";
    List<String> inLake = rig.sql(query.formatted("public"), "--sink", "lake_log");
    assertThat(replica.column(query.formatted("log"))).isEqualTo(inLake);
    assertThat(EverySink.duck(folder.resolve("log.duckdb"), "(" + query.formatted("public") + ")"))
        .map(row -> row.values().iterator().next().replaceFirst("^\\d+:", ""))
        .isEqualTo(inLake);
    return inLake;
  }

  private long snapshots() {
    return rig.snapshots("orders").count();
  }

  @Test
  void eachMembersCopyTruncateAndLossTouchOnlyItsOwnRows() {
    run();
    assertThat(rows()).containsExactly("a 1 10", "a 2 20", "b 1 11");
    assertThat(snapshots()).as("the members' copies are one commit").isOne();
    assertThat(
            replica.value(
                "select pg_get_constraintdef(oid) from pg_constraint where conrelid = 'orders'::regclass and contype = 'p'"))
        .isEqualTo("PRIMARY KEY (tenant, id)");

    tenant("c", "id int primary key, v int", "(1, 12)");
    run(
        "update tenant_a.orders set id = 3 where id = 1",
        "truncate tenant_b.orders; insert into tenant_b.orders values (2, 21)");
    assertThat(rows()).containsExactly("a 2 20", "a 3 10", "b 2 21", "c 1 12");

    rig.ok(rig.cli("resync", "tenant_a.orders"));
    run(
        "delete from tenant_a.orders where id = 2",
        "drop schema tenant_c cascade",
        "update tenant_b.orders set v = 22");
    assertThat(rows()).containsExactly("a 3 10", "b 2 22", "c 1 12");
    assertThat(changes("id").stream().filter(change -> !change.startsWith("a")))
        .containsExactly("b read 1", "b truncate", "b insert 2", "b update 2", "c read 1");
    rig.assertVerified();
  }

  @Test
  @Tag("long")
  void verifyFindsAndRepairsTheRowsOfOneMember() {
    run();
    replica.execute("update orders set v = 0 where tenant = 'tenant_b'");
    assertThat(rig.verify("--sink", "replica").tables())
        .map(table -> table.table() + " " + (table.outcome() == Verdict.Outcome.EQUAL))
        .containsExactly("tenant_a.orders true", "tenant_b.orders false");
    rig.cli("verify", "public.orders", "--repair");
    run();
    assertThat(rows()).containsExactly("a 1 10", "a 2 20", "b 1 11");
    rig.assertVerified();
  }

  @Test
  void membersMigrateOneByOneIntoTheUnionOfTheirColumns() {
    run();
    run(
        "alter table tenant_a.orders add note text default 'old', alter v type bigint",
        "insert into tenant_a.orders values (3, 5000000000, 'new')");
    assertThat(rows())
        .containsExactly("a 1 10 old", "a 2 20 old", "a 3 5000000000 new", "b 1 11 null");
    run("alter table tenant_b.orders rename v to w", "insert into tenant_b.orders values (2, 21)");
    assertThat(answer("select tenant, id, v, w from orders where id < 3 order by all"))
        .containsExactly("a 1 10 null", "a 2 20 null", "b 1 null 11", "b 2 null 21");
    rig.assertVerified();
    run(
        "alter table tenant_a.orders drop note; alter table tenant_a.orders rename v to w",
        "alter table tenant_b.orders alter w type numeric(12, 2)");
    assertThat(answer("select * replace (w::varchar as w) from orders order by all"))
        .containsExactly("a 1 10.00", "a 2 20.00", "a 3 5000000000.00", "b 1 11.00", "b 2 21.00");
    rig.assertVerified();
    assertThat(changes("id")).contains("a insert 3", "b insert 2");
  }

  @Test
  void aMemberThatCannotFitPausesAloneUntilAllAgree() {
    run();
    db.execute(
        "alter table tenant_b.orders alter v type date using '2020-01-02'",
        "insert into tenant_a.orders values (3, 30)");
    assertThat(rig.pauseOf("orders")).contains("\"v\" is date", "public.orders that is integer");
    assertThat(rows()).containsExactly("a 1 10", "a 2 20", "a 3 30", "b 1 11");
    run("alter table tenant_a.orders alter v type date using '2020-01-01'");
    assertThat(rows())
        .containsExactly("a 1 2020-01-01", "a 2 2020-01-01", "a 3 2020-01-01", "b 1 2020-01-02");
    rig.assertVerified();
  }

  @Test
  void aRuleForOneMemberHidesTheColumnOfAllThatAreOrWillBe() {
    db.execute(
        "alter table tenant_a.orders add email text default 'private-a'; alter table tenant_b.orders add email text default 'private-b'");
    configure(MERGE + "  tenant_a.orders: {columns: {email: {mask: redact}}}\n");
    run();
    tenant(
        "c",
        "id int primary key, v int, email text, phone text",
        "(1, 12, 'private-c', 'private-phone')");
    run("update tenant_b.orders set email = 'private-x'");
    assertThat(rows())
        .containsExactly(
            "a 1 10 [redacted]", "a 2 20 [redacted]", "b 1 11 [redacted]", "c 1 12 [redacted]");
    assertThat(rig.status().held()).map(Status.Held::column).containsExactly("phone");
    assertThat(ByteSearch.find("private-\\w|\\[redacted", rig, replica).values())
        .isNotEmpty()
        .containsOnly(Set.of("[redacted"));
  }

  @Test
  @Tag("long")
  void aNewRuleReachesTheRowsOfAMemberThatIsGone() {
    db.execute(
        "alter table tenant_a.orders add email text default 'a@'; alter table tenant_b.orders add email text default 'b@'");
    run();
    configure(MERGE + "  'tenant_*.*': {columns: {email: {mask: redact}}}\n");
    run("drop schema tenant_b cascade");
    assertThat(rows()).containsExactly("a 1 10 [redacted]", "a 2 20 [redacted]", "b 1 11 null");
  }

  @Test
  @Tag("long")
  void aMemberIsFoundAmongManyPagesOfOthersRows() {
    rig.configure("tables: ['tenant_*.*']", MERGE);
    for (String tenant : List.of("a", "b")) {
      db.execute(
          "alter table tenant_%1$s.orders add note text; insert into tenant_%1$s.orders select n, nullif(n %% 7, 0), case when n %% 3 > 0 then md5('%1$s' || n) end from generate_series(10, 55000) n"
              .formatted(tenant));
    }
    run();
    run("delete from tenant_b.orders where id between 3000 and 50000");
    rig.assertVerified();
    run("truncate tenant_b.orders");
    assertThat(rig.sql("select tenant, count(*) from orders group by all"))
        .containsExactly("tenant_a 54993");
  }

  @Test
  @Tag("long")
  void aSinkThatWasDownGetsItsMembersChangesFromTheSpool() throws Exception {
    try (Link link = new Link(replica.server().port())) {
      rig.configure(
          "tables: ['tenant_*.*'], log_budget: 2MB",
          "  replica: {type: postgres, url: '%s'}\n"
                  .formatted(
                      replica.url().replace(":" + replica.server().port(), ":" + link.port()))
              + MERGE);
      rig.start();
      rig.awaitStreaming();
      link.cut();
      db.execute(
          "update tenant_a.orders set v = 0; alter table tenant_b.orders add w int default 5",
          "insert into tenant_b.orders values (2, 21, 6)");
      SpoolTest.moveTheSlotOn(rig);
      link.leadTo(replica.server().port());
      rig.ok(rig.cli("drain"));
      assertThat(replica.column("select concat_ws(' ', id, v, w) from orders order by tenant, id"))
          .containsExactly("1 0", "2 0", "1 11 5", "2 21 6");
      assertThat(rig.log()).containsOnlyOnce("tenant_a.orders in replica: copied");
    }
  }

  @Test
  @Tag("long")
  void aKeyThatAllMembersRenameIsFollowed() {
    run();
    run(
        "alter table tenant_a.orders rename id to number; alter table tenant_b.orders rename id to number",
        "insert into tenant_b.orders values (2, 21)");
    assertThat(answer("select tenant, number from orders order by all"))
        .containsExactly("a 1", "a 2", "b 1", "b 2");
    rig.assertVerified();
  }

  @Test
  @Tag("long")
  void aMergedTableThatWasDroppedOrLostItsFilesIsBegunAnew() throws IOException {
    run();
    replica.execute("drop table orders");
    PathUtils.cleanDirectory(folder.resolve("lake/public/orders/data"));
    run("update tenant_a.orders set v = 0 where id = 1");
    assertThat(rows()).containsExactly("a 1 0", "a 2 20", "b 1 11");
  }

  @Test
  @Tag("long")
  void placeholdersMergeWholeSchemasWithKeylessTablesAndUnchangedValues() {
    configure("tables: {'tenant_*.*': {into: 'public.{table}'}}");
    for (String tenant : List.of("tenant_a", "tenant_b")) {
      db.execute(
          """
          create table %1$s.events (what text); alter table %1$s.events replica identity full;
          insert into %1$s.events values ('x'), ('x');
          create table %1$s.docs (id int primary key, n int, body text); alter table %1$s.docs alter body set storage external;
          insert into %1$s.docs values (1, 0, repeat('%1$s', 1000))"""
              .formatted(tenant));
    }
    run();
    run(
        "delete from tenant_a.events where ctid = (select min(ctid) from tenant_a.events)",
        "update tenant_b.events set what = 'y'",
        "update tenant_a.docs set n = 1; update tenant_b.docs set id = 2");
    assertThat(answer("from events order by all"))
        .containsExactly("a.events x", "b.events y", "b.events y");
    assertThat(answer("select _source, id, n, right(body, 1), length(body) from docs order by all"))
        .containsExactly("a.docs 1 1 a 8000", "b.docs 2 0 b 8000");
    run("truncate tenant_b.events");
    assertThat(answer("from events")).containsExactly("a.events x");
    rig.assertVerified();
  }

  @Test
  @Tag("long")
  void aTableThatWasMirroredByItselfJoinsAndLeavesAMergedOne() {
    configure("");
    run();
    configure(MERGE);
    passTheChangelogsGap();
    run("insert into tenant_b.orders values (2, 21)");
    assertThat(answer("from public.orders order by all"))
        .containsExactly("a 1 10", "a 2 20", "b 1 11", "b 2 21");
    configure("");
    passTheChangelogsGap();
    run("insert into tenant_b.orders values (3, 31)");
    assertThat(answer("select id from tenant_b.orders order by all"))
        .containsExactly("1", "2", "3");
    rig.assertVerified();
  }

  private void passTheChangelogsGap() {
    assertThat(rig.pauseOf("orders")).contains("has a gap", "`into`");
    Stream.of("lake_log", "replica_log", "local_log")
        .forEach(sink -> rig.ok(rig.cli("resync", "--all", "--sink", sink)));
  }
}
