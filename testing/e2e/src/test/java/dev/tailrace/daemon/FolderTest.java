package dev.tailrace.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.testkit.TestDatabase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Several pipelines in one process. */
class FolderTest extends RigTest {
  private final TestDatabase second = new TestDatabase();

  @BeforeEach
  void create() throws IOException {
    Files.delete(rig.file);
    write("east", db);
    write("west", second);
    db.execute(TWO_TABLES);
    second.execute(TWO_TABLES);
  }

  @AfterEach
  void drop() {
    rig.stop();
    rig.eventually(second::close);
  }

  private String name(String pipeline) {
    return pipeline + "_" + db.name();
  }

  private String file(String pipeline) {
    return folder.resolve(pipeline + ".yaml").toString();
  }

  private void write(String pipeline, TestDatabase source) throws IOException {
    Files.writeString(
        Path.of(file(pipeline)),
        """
        name: %s
        commit_interval: 200ms
        source: {type: postgres, url: '%s'}
        sinks: {lake: {type: iceberg, warehouse: ./%s}}
        """
            .formatted(name(pipeline), source.url(), pipeline));
  }

  private Rig.Result all(String command, String... more) {
    return Rig.command(
        Stream.concat(Stream.of(command, folder.toString()), Stream.of(more))
            .toArray(String[]::new));
  }

  private void awaitStates(String... states) {
    rig.eventually(
        () ->
            assertThat(Json.tree(all("status", "--json").out()).get("pipelines"))
                .map(
                    pipeline ->
                        pipeline.get("file").asText() + " " + pipeline.get("state").asText())
                .containsExactly(states));
  }

  private String ids(String pipeline) {
    return rig.ok(
            Rig.command("sql", file(pipeline), "select sum(id) as n from t", "--format", "jsonl"))
        .out()
        .replaceAll("\\D", "");
  }

  @Test
  @Tag("tools")
  void filesComeAndGoAndBreakWhileTheOthersRun() throws Exception {
    Files.writeString(Path.of(file("broken")), "name: broken\nsorce: {}");
    assertThat(all("check"))
        .matches(result -> result.code() == 1 && result.out().contains("sorce"));
    Process daemon = rig.start(folder);
    awaitStates("broken.yaml failed", "east.yaml healthy", "west.yaml healthy");
    assertThat(all("status").code()).isOne();
    assertThat(new Watched(rig).page(folder))
        .contains(name("east"), name("west"), "Healthy", "sorce");
    assertThat(new Watched(rig).page(Path.of(file("west"))))
        .contains("public.other")
        .doesNotContain(name("east"));
    assertThat(all("run").err()).contains("A daemon runs the folder");

    rig.ok(Rig.command("pause", file("east"), "other"));
    assertThat(Rig.command("status", file("east")).out()).contains("paused");
    assertThat(Rig.command("status", file("west")).out()).doesNotContain("paused");
    rig.ok(Rig.command("resume", file("east"), "other"));
    rig.ok(Rig.command("verify", file("west")));

    String sessions =
        "select pid from pg_stat_replication where application_name = 'tailrace_"
            + name("east")
            + "'";
    String session = db.value(sessions);
    Files.delete(Path.of(file("broken")));
    Files.delete(Path.of(file("west")));
    write("north", second);
    assertThat(rig.ok(all("reload")).out())
        .contains("Stopped " + name("west"), "Started " + name("north"))
        .doesNotContain(name("east"));
    awaitStates("east.yaml healthy", "north.yaml healthy");
    Files.writeString(Path.of(file("east")), "sinks: [", StandardOpenOption.APPEND);
    assertThat(all("reload").err()).contains("east.yaml", "goes on with the config that it had");
    assertThat(db.value(sessions)).isEqualTo(session);

    write("east", db);
    rig.ok(all("reload"));
    db.execute("insert into t values (10, 'c')");
    second.execute("insert into t values (20, 'c')");
    rig.ok(all("drain"));
    assertThat(daemon.waitFor()).as(rig::log).isZero();
    assertThat(List.of(ids("east"), ids("north"))).containsExactly("13", "23");
  }

  @Test
  void oneRunCatchesAllUpAndSqlReadsAcrossThem() throws IOException {
    second.execute("insert into t values (3, 'c')");
    rig.ok(all("run", "--once"));
    assertThat(
            rig.ok(
                    all(
                        "sql",
                        "select count(*) as n from (from %s.public.t union all from %s.public.t)"
                            .formatted(name("east"), name("west")),
                        "--format",
                        "jsonl"))
                .out())
        .isEqualToIgnoringWhitespace("{\"n\":5}");

    Files.writeString(
        Path.of(file("east")),
        Files.readString(Path.of(file("east"))).replace("'}", "', tables: [missing]}"));
    second.execute("insert into t values (4, 'd')");
    assertThat(all("run", "--once"))
        .matches(result -> result.code() == 1 && result.out().contains("missing"));
    assertThat(ids("west")).isEqualTo("10");
  }
}
