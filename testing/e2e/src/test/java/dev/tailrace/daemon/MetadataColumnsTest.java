package dev.tailrace.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.testkit.TestDatabase;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Mirrors say of each row when it last changed. */
class MetadataColumnsTest extends RigTest {
  private static final List<String> SINKS = List.of("lake", "replica", "local");

  private final TestDatabase replica = new TestDatabase();

  @AfterEach
  void drop() {
    rig.eventually(replica::close);
  }

  private void run(String columns, String... statements) {
    rig.write(
        "{type: postgres, url: '%s'}".formatted(db.url()),
        """
          lake: {type: iceberg, warehouse: ./lake, metadata_columns: %1$s}
          replica: {type: postgres, url: '%2$s', metadata_columns: %1$s}
          local: {type: duckdb, path: ./local.duckdb, metadata_columns: %1$s}
        """
                .formatted(columns, replica.url())
            + Rig.ARCHIVE);
    db.execute(statements);
    rig.ok(rig.tryOnce());
  }

  private void assertAnswer(String query, String... rows) {
    SINKS.forEach(
        sink -> assertThat(rig.sql(query, "--sink", sink)).as(sink).containsExactly(rows));
  }

  @Test
  void aModelTakesJustTheRowsThatChangedSinceItsLastPosition() {
    String both = "[committed_at, position]";
    run(
        both,
        TWO_TABLES,
        "insert into t values (3, 'c')",
        "create table bag (v text); alter table bag replica identity full; insert into bag values ('x'), ('x'), ('y')");
    String copied = rig.sql("select max(_position) from t", "--sink", "lake").get(0);
    run(
        both,
        "update t set v = 'B' where id = 2",
        "alter table t add n int default 7",
        "insert into t values (4, 'd', 8); delete from t where id = 1",
        "update bag set v = 'z' where ctid = (select min(ctid) from bag); delete from bag where v = 'y'");

    assertAnswer(
        "select id, v, n from t where _position > '" + copied + "' order by _position",
        "2 B 7",
        "4 d 8");
    assertAnswer("select id from t order by _committed_at", "3", "2", "4");
    assertAnswer(
        "select _position from t where id in (2, 4) order by id",
        rig.changelog("archive", "public", "t").stream()
            .filter(row -> row.get("_op").asText().matches("insert|update"))
            .map(row -> row.get("_position").asText())
            .toArray(String[]::new));
    assertAnswer("select v from bag order by _position", "x", "z");
    rig.assertVerified();
    assertThat(rig.copiesOf("t")).isOne();
  }

  @Test
  void theyAreAddedToAMirrorAndTakenFromItByACopy() {
    run("[]", TWO_TABLES);
    run("[position]", "insert into other values (2)");
    assertAnswer("select count(_position) from other", "2");
    run("[]", "insert into other values (3)");
    assertAnswer("from other order by id", "1", "2", "3");
    rig.assertVerified();
  }
}
