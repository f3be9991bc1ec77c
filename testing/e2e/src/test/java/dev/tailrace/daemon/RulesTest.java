package dev.tailrace.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.reader.Lake;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.apache.commons.io.file.PathUtils;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The rules under {@code tables:}, with every sink. */
class RulesTest extends EverySinkTest {
  private static final String SECRET = "mask_secret: 0123456789abcdef\n";
  private static final String HIDING =
      SECRET
          + "tables: {people: {columns: {email: {mask: hash}, ssn: {drop: true}, card: {mask: redact}, born: {mask: nullify}, name: {rename: label}}}}";

  @BeforeEach
  void createTables() {
    db.execute(
        """
        create table people (email text primary key, name text, ssn numeric(9), card text, born date, region text);
        alter table people replica identity full;
        insert into people values ('private-a', 'Ann', 'NaN', 'private-card', '1901-01-01', 'eu')""");
  }

  private static String hash(String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec("0123456789abcdef".getBytes(UTF_8), "HmacSHA256"));
    return HexFormat.of().formatHex(mac.doFinal(text.getBytes(UTF_8)));
  }

  private Rig.Result run(String table) {
    Rig.Result result = rig.ok(rig.tryOnce());
    sinks.assertAgree(table);
    return result;
  }

  private List<String> replica(String table) {
    return sinks.replica.column("select to_jsonb(t)::text from " + table + " t order by 1");
  }

  /**
   * In the rows of any changelog, which has all that a sink ever got, or in the bytes of any file.
   */
  private void assertNothingPrivate(String table) throws IOException {
    EverySink.CHANGELOGS.forEach(
        sink ->
            assertThat(sinks.log(sink, table).toString())
                .doesNotContain("private", "1901", "123456789"));
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file :
          files.filter(Files::isRegularFile).filter(file -> !file.equals(rig.file)).toList()) {
        assertThat(
                Files.readString(file, StandardCharsets.ISO_8859_1)
                    .matches("(?s).*(private-|0123456789abcdef).*"))
            .as("%s", file)
            .isFalse();
      }
    }
  }

  @Test
  void hiddenValuesReachNoSinkNotThroughBeforeImagesOrARenameEither() throws Exception {
    sinks.configure(HIDING);
    run("people");
    db.execute(
        "update people set email = 'private-b', ssn = 123456789, card = null",
        "insert into people values ('private-c', 'Cy', 1, 'private-d'); delete from people where name = 'Cy'");
    run("people");
    assertThat(replica("people"))
        .containsExactly(
            "{\"born\": null, \"card\": null, \"email\": \""
                + hash("private-b")
                + "\", \"label\": \"Ann\", \"region\": \"eu\"}");
    assertThat(changes("people", "_before").get(1))
        .isEqualTo(
            "update {\"email\":\""
                + hash("private-a")
                + "\",\"label\":\"Ann\",\"card\":\"[redacted]\",\"born\":null,\"region\":\"eu\"}");

    db.execute(
        "alter table people rename email to brief; update people set name = 'Al'",
        "alter table people rename brief to contact",
        "alter table people rename ssn to number",
        "update people set card = 'private-e'");
    run("people");
    PathUtils.deleteDirectory(folder.resolve(".tailrace"));
    db.execute(
        "alter table people rename to clients",
        "alter table clients drop card, add card text default 'private-f'");
    assertThat(run("clients").out()).doesNotContain("still has");
    assertThat(replica("clients"))
        .containsExactly(
            "{\"born\": null, \"card\": \"[redacted]\", \"label\": \"Al\", \"region\": \"eu\", \"contact\": \""
                + hash("private-b")
                + "\"}");
    assertNothingPrivate("people");
    assertNothingPrivate("clients");
  }

  @Test
  void aHeldColumnThatIsDroppedStaysOutOfTheChangelogs() throws IOException {
    sinks.configure(HIDING);
    run("people");
    db.execute("alter table people add phone text");
    run("people");
    db.execute("update people set phone = 'private-phone'", "alter table people drop phone");
    run("people");
    assertThat(changes("people", "label")).contains("update Ann");
    assertThat(rig.status().held()).isEmpty();
    assertNothingPrivate("people");
  }

  @Test
  void whatWasKeptBackStaysSoWhenTheOnlySinkIsEmptiedAndIsNotGuessedWhenAllIsLost()
      throws IOException {
    rig.configure("", HIDING);
    rig.ok(rig.tryOnce());
    db.execute(
        "alter table people rename email to contact",
        "alter table people add phone text default 'private-phone'");
    rig.ok(rig.tryOnce());
    PathUtils.deleteDirectory(folder.resolve("lake"));
    rig.ok(rig.tryOnce());
    assertThat(rig.rowsInLake("people")).contains("Ann").doesNotContain("private");
    PathUtils.deleteDirectory(folder.resolve("lake"));
    PathUtils.deleteDirectory(folder.resolve(".tailrace"));
    assertThat(rig.tryOnce())
        .matches(result -> result.code() == 1 && result.err().contains("has run before"));
  }

  @Test
  void rulesFollowATableThatLosesItsNameOrBecomesAPartition() {
    db.execute("create table everyone (like people including all) partition by list (email)");
    rig.configure("tables: [people, everyone]", HIDING);
    rig.ok(rig.tryOnce());
    db.execute("alter table people rename to old", "create table people (like old including all)");
    rig.ok(rig.tryOnce());
    rig.configure("tables: [people, everyone, old]", HIDING);
    rig.ok(rig.tryOnce());
    assertThat(rig.rowsInLake("old")).contains("Ann").doesNotContain("private");
    rig.configure("tables: [people, everyone]", HIDING);
    db.execute("alter table everyone attach partition old default");
    rig.ok(rig.tryOnce());
    assertThat(rig.rowsInLake("everyone")).contains("Ann").doesNotContain("private");
  }

  @Test
  void aFilterTestsBothTheColumnThatHadItsNameAndTheOneThatHasIt() {
    rig.configure("", "tables: {people: {where: {region: us}, columns: {ssn: {as: text}}}}");
    rig.ok(rig.tryOnce());
    db.execute(
        "alter table people rename region to area",
        "alter table people add region text default 'us'");
    rig.ok(rig.tryOnce());
    assertThat(rig.rowsInLake("people")).isEqualTo("[]");
  }

  @Test
  void anErrorShowsNoHiddenValue() {
    db.execute("alter table people add score numeric(3) default 'NaN'");
    rig.configure(
        "", SECRET + "tables: {people: {columns: {email: {mask: hash}, ssn: {mask: hash}}}}");
    rig.ok(rig.tryOnce());
    assertThat(rig.cli("status").out())
        .contains("column \"score\" of a row holds NaN")
        .doesNotContain("private", "ssn");
    rig.configure(
        "",
        SECRET
            + "tables: {people: {columns: {email: {mask: hash}, ssn: {mask: hash, as: 'decimal(9, 2)'}}}}");
    assertThat(rig.tryOnce().out())
        .contains(
            "paused: column \"ssn\" of the row with email=(hidden) holds a value that its type cannot carry")
        .doesNotContain("private");
  }

  @Test
  void newColumnsAndTablesAreHeldUntilTheyAreAccepted() throws IOException {
    sinks.configure(HIDING);
    rig.start();
    rig.eventually(() -> assertThat(rig.log()).contains("people in archive: copied"));
    db.execute(
        "alter table people add phone text default 'private-phone', add tier int default 1; update people set name = 'Al'",
        "create table backup (like people including all); insert into backup table people",
        "create table wanted (id int primary key)");
    rig.eventually(
        () ->
            assertThat(rig.status().held())
                .map(String::valueOf)
                .containsExactly(
                    "Table public.backup",
                    "Column \"phone\" of public.people",
                    "Column \"tier\" of public.people",
                    "Table public.wanted"));
    assertThat(rig.cli("accept", "people", "--column", "teir").err())
        .contains("Did you mean 'tier'?");
    rig.ok(rig.cli("accept", "people", "--column", "tier"));
    rig.ok(rig.cli("drain"));
    assertThat(rig.ok(rig.cli("accept", "wanted")).out())
        .contains(
            "Table public.backup, Column \"phone\" of public.people: each is new",
            "public.people --column phone")
        .doesNotContain("wanted");

    assertThat(run("people").out()).contains("Column \"phone\" of public.people: each is new");
    sinks.assertAgree("wanted");
    assertThat(sinks.replica.column("select tier from people")).containsExactly("1");
    assertThat(db.column("select tablename from pg_publication_tables order by 1"))
        .containsExactly("people", "wanted");
    assertNothingPrivate("people");

    sinks.configure(
        "new_tables: include\nnew_columns: include\n" + HIDING.replace("people", "'*'"));
    run("backup");
    assertThat(rig.status().held()).isEmpty();
    assertThat(sinks.replica.column("select phone from people")).containsExactly("private-phone");
  }

  @Test
  void onlyKeepsItsColumnsThroughARenameAndLetsNoOtherTakeTheirPlace() throws IOException {
    db.execute(
        "create table t (id int primary key, note text, shown text, secret text); insert into t values (1, 'n', 's', 'private-x')");
    sinks.configure(HIDING.replace("{people", "{t: {only: [ID, note, shown]}, people"));
    run("t");
    db.execute(
        "alter table t drop note",
        "alter table t rename secret to note",
        "alter table t rename shown to visible",
        "alter table t add later text default 'private-y'",
        "update t set visible = 'v'");
    run("t");
    assertThat(replica("t")).containsExactly("{\"id\": 1, \"visible\": \"v\"}");
    assertThat(rig.status().held())
        .containsExactly(
            new Status.Held(
                "public.t",
                "note",
                "it may have the values of the hidden column \"secret\"",
                List.of()));
    assertNothingPrivate("t");
  }

  @Test
  void aRowThatMovesIntoOrOutOfAFilterIsInsertedOrDeleted() {
    db.execute(
        "create table t (id int primary key, region text, n int, gone date); alter table t replica identity full",
        "insert into t values (1, 'eu', 5, null), (2, 'us', 5, null), (3, 'uk', 10, null), (4, null, 5, null), (5, 'uk', 1, '2026-01-01')");
    sinks.configure(
        "tables: {t: {where: {region: [eu, uk], n: {gte: 1, lt: 10}, gone: null}, columns: {region: {drop: true}}}, people: {columns: {ssn: {as: text}}}}");
    run("t");
    db.execute(
        "update t set region = 'uk' where id = 2; update t set gone = now() where id = 1; update t set n = 6 where id in (2, 4); delete from t where id = 3; insert into t values (6, 'us', 1)");
    run("t");
    assertThat(changes("t", "id", "n"))
        .containsExactly("read 1 5", "insert 2 5", "delete 1 5", "update 2 6");
  }

  @Test
  void aRowThatComesIntoAFilterWithoutItsUnchangedToastValueCostsACopyAndNotANull() {
    db.execute(
        "drop table people; create table t (id int primary key, body text); alter table t alter body set storage external; insert into t values (1, repeat('x', 9000))");
    sinks.configure("tables: {t: {where: {id: {gt: 5}}}}");
    run("t");
    db.execute("update t set id = 6");
    run("t");
    rig.assertMirrored();
  }

  @Test
  void changingARuleCopiesAgainAndStatusSaysWhereOlderDataLies() {
    db.execute(
        "update people set ssn = 1",
        "create table gone as table people; alter table gone replica identity full");
    run("people");
    sinks.replica.execute(
        "insert into people select email || n, name, ssn, card from people, generate_series(1, 9) n; analyze people");
    db.execute("update people set card = 'private-in-the-backlog'", "drop table gone");
    sinks.configure(HIDING.replace("people", "'*'"));
    run("people");
    assertThat(changes("people", "card"))
        .containsExactly("read private-card", "update [redacted]", "truncate", "read [redacted]");
    assertThat(
            sinks
                .replica
                .column(
                    "select pg_stats::text from pg_stats where tablename = 'people' and schemaname = 'public'")
                .toString())
        .doesNotContain("private");
    assertThat(rig.status("gone").olderData()).contains("column \"email\"", "in the table itself");
    assertThat(rig.status().tables())
        .filteredOn(table -> table.table().equals("public.people"))
        .allSatisfy(
            table ->
                assertThat(Objects.toString(table.olderData()))
                    .matches(
                        table.sink().equals("replica")
                            ? "null"
                            : "column \"email\", column \"ssn\", column \"card\", column \"born\": in .*"));
    try (Lake lake = rig.lake()) {
      Table table = lake.table("public", "people");
      assertThat(rig.status("people").olderData()).contains(table.location());
      table.refs().keySet().stream()
          .filter(name -> !name.equals("main"))
          .toList()
          .forEach(tag -> table.manageSnapshots().removeTag(tag).commit());
      table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    }
    assertThat(rig.status("people").olderData()).isNull();

    sinks.configure(HIDING.replace("0123", "3210"));
    run("people");
    assertThat(rig.snapshots("people")).hasSize(2);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      {people: {columns: {emial: {drop: true}}}}      | there is no column 'emial', and Tailrace has never seen one. Did you mean 'email'?
      {peple: {only: [email]}}                        | Did you mean 'public.people'?
      {people: {where: {regio: eu}}}                  | Did you mean 'region'?
      {people: {columns: {email: {drop: true}}}}      | may be hashed, but not dropped
      {people: {only: [name]}}                        | may be hashed, but not dropped
      {people: {columns: {name: {rename: card}}}}     | "name" and "card" would both be named "card"
      {people: {where: {born: {gt: yesterday}}}}      | a value is not of the type date
      {keyed: {where: {v: a}}}                        | REPLICA IDENTITY FULL
      """)
  void aRuleThatDoesNotFitIsAnErrorBeforeAnythingIsCopied(String rules, String message) {
    db.execute("create table keyed (id int primary key, v text)");
    rig.configure("", "tables: " + rules);
    Rig.Result result = rig.tryOnce();
    assertThat(result.err()).contains(message);
    assertThat(result.code()).isEqualTo(2);
    assertThat(folder.resolve("lake")).doesNotExist();
    assertThat(db.column("select pubname from pg_publication")).isEmpty();
  }
}
