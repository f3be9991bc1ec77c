package dev.tailrace.daemon;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.servers.LocalMysql;
import java.nio.file.Files;
import java.util.Random;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("mariadb")
class MariaDbTest extends BinlogTest {
  static final class Shared {
    static final LocalMysql SERVER = new LocalMysql(true);
  }

  @Override
  LocalMysql server() {
    return Shared.SERVER;
  }

  @Test
  void killsAndARestartOfTheServerLoseAndDoubleNothing() throws Exception {
    int kills = Integer.getInteger("tailrace.kills", 10);
    Random random = new Random(Long.getLong("tailrace.seed", 0));
    sql(Transfers.tables());
    try (Transfers load = new Transfers(() -> server().connect(db.name()))) {
      for (int kill = 0; kill < kills; kill++) {
        boolean inCopy = kill < 2 || kill % 6 == 0;
        if (inCopy && kill >= 2) {
          rig.ok(rig.cli("resync", "accounts"));
        }
        Process daemon = rig.start();
        if (inCopy) {
          rig.eventually(() -> assertThat(rig.log()).contains(": copying"));
        } else if (kill % 6 != 1) {
          rig.awaitProgress();
        }
        Thread.sleep(random.nextInt(kill % 6 == 1 ? 4000 : 1000));
        sql("flush binary logs");
        assertThat(daemon.isAlive()).as("%s", rig.log()).isTrue();
        daemon.destroyForcibly().waitFor();
      }
    }
    rig.start();
    rig.awaitStreaming();
    server().stop();
    server().start();
    sql("update accounts set version = version + 1 where id < 4");
    rig.ok(rig.cli("drain", "--timeout", "1m"));
    MysqlComparison.assertMirrored(server(), rig);
    assertThat(Transfers.checkSnapshots(rig, db.name())).isGreaterThan(kills / 2);
    assertThat(
            Transfers.checkChanges(
                rig.changelog("archive", db.name(), "accounts"),
                row -> row.get("_op").asText(),
                row -> row))
        .isEqualTo(
            server().query(db.name(), "select id, version from accounts").stream()
                .collect(
                    toMap(row -> Integer.valueOf(row.get(0)), row -> Integer.valueOf(row.get(1)))));
  }

  @Test
  void aServerThatWasRestoredStopsThePipelineAndTheMirrorStays() throws Exception {
    try (LocalMysql own = new LocalMysql(true)) {
      own.execute("", "create database shop", "create table shop.t (id int primary key, v text)");
      rig.configureSource("{type: mariadb, url: '" + own.url("shop") + "'}", "");
      own.stop();
      PathUtils.copyDirectory(own.data(), folder.resolve("image"));
      own.start();
      own.execute("shop", "insert into t values (1, 'only in the mirror')");
      rig.ok(rig.tryOnce());
      // The log gives a file's time in seconds.
      Thread.sleep(1000);
      own.stop();
      PathUtils.deleteDirectory(own.data());
      PathUtils.copyDirectory(folder.resolve("image"), own.data());
      own.start();
      // Its new log has a file of the same number, and is longer by now.
      own.execute("shop", "insert into t values (2, repeat('x', 5000))");
      assertThat(rig.tryOnce().err()).contains("gone back in time");
      assertThat(rig.plainRows("shop", "t")).containsExactly("1 only in the mirror");
    }
  }

  @Test
  void aQueryGetsEveryDigitAndTheWholeOfAFlag() {
    sql(
        "create table t (id int primary key, f float, flag tinyint(1), big bigint unsigned, y year)",
        "insert into t values (1, 1234.5677, 5, 18446744073709551615, 2020)");
    rig.configureSource(
        "{type: query, url: 'jdbc:mariadb://127.0.0.1:%d/%s', user: admin, password: '%s', queries: {t: {}}}"
            .formatted(server().port(), db.name(), server().password()),
        "");
    rig.ok(rig.tryOnce());
    assertThat(rig.plainRows("public", "t"))
        .containsExactly("1 1234.5677 5 18446744073709551615 2020");
  }

  @Test
  void aCopyGivesWayToAnAlterAndGoesOnAfterAKill() throws Exception {
    sql(
        "create table t (id int primary key, v text)",
        "insert into t select seq, repeat(md5(seq), 30) from seq_1_to_40000",
        "analyze table t");
    rig.configureSource(
        "{type: mariadb, url: '" + server().url(db.name()) + "'}",
        "  replica: {type: postgres, url: '"
            + db.url()
            + "'}\ncopy: {parallelism: 1, max_rate: 2MB/s}");
    Process daemon = rig.start();
    rig.eventually(() -> assertThat(rig.status("t").copiedRows()).isGreaterThan(20_000));
    daemon.destroyForcibly().waitFor();
    Files.writeString(rig.file, Files.readString(rig.file).replace("2MB/s", "8MB/s"));
    sql(
        "update t set v = 'changed' where id % 1000 = 0",
        "delete from t where id % 1000 = 1", "update t set id = -id where id % 1000 = 2");
    daemon = rig.start();
    rig.awaitStreaming();
    assertThat(rig.log()).contains("the copy goes on after");
    daemon.destroyForcibly().waitFor();
    MysqlComparison.assertMirrored(server(), rig);

    Files.writeString(rig.file, Files.readString(rig.file).replace("8MB/s", "100kB/s"));
    rig.ok(rig.cli("resync", "t"));
    rig.start();
    rig.eventually(() -> assertThat(rig.status("t").copiedRows()).isPositive());
    sql("set lock_wait_timeout = 20", "alter table t add w int");
  }
}
