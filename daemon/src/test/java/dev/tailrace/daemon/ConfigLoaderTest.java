package dev.tailrace.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.TableId;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.ConfigLoader;
import dev.tailrace.pipeline.config.TableOptions;
import dev.tailrace.pipeline.config.TableSettings;
import dev.tailrace.pipeline.config.Terms;
import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConfigLoaderTest {
  private static final Path HOME = Path.of(System.getProperty("tailrace.home"));
  private static final String MINIMAL =
      """
      name: shop
      source:
        type: postgres
        url: postgresql://app:${PASSWORD}@localhost/shop
      sinks:
        lake:
          type: iceberg
          warehouse: ./lake
      """;
  private static final Map<String, String> ENVIRONMENT =
      Map.of(
          "PASSWORD",
          "hunter2: #${x}'\"",
          "PGPASSWORD",
          "x",
          "MASK_SECRET",
          "x".repeat(16),
          "DATABASE_URL",
          "postgres://localhost/x");

  @TempDir Path folder;

  private Config load(String text) throws IOException {
    return load(text, UTF_8);
  }

  private Config load(String text, Charset charset) throws IOException {
    return ConfigLoader.load(
        Files.write(folder.resolve("p.yaml"), text.getBytes(charset)), ENVIRONMENT);
  }

  @Test
  void fillsInDefaultsAndTakesPathsFromTheFilesFolder() throws IOException {
    Config config = load(MINIMAL);
    assertThat(config.stateDir()).isEqualTo(folder.resolve(".tailrace/shop"));
    assertThat(config.sinks().get("lake").commitInterval()).isEqualTo(Duration.ofSeconds(10));
    assertThat(config.batch()).isEqualTo(new BatchLimits(65_536, 8 << 20));
    assertThat(config.toString())
        .contains(folder.resolve("lake").toString())
        .doesNotContain("hunter2");
  }

  @Test
  void aLakeInS3CommitsEachMinuteAndShowsNoSecret() throws IOException {
    Config config =
        load(
            MINIMAL.replace(
                "./lake",
                "S3A://bucket/lake/\n    catalog: glue\n    s3: {access_key_id: a, secret_access_key: hunter2}"));
    assertThat(config.sinks().get("lake").commitInterval()).isEqualTo(Duration.ofMinutes(1));
    assertThat(config.toString()).contains("s3://bucket/lake").doesNotContain("hunter2");
  }

  @Test
  void aNameOutranksAPatternAndOneSinksOptionsThoseForAll() throws IOException {
    Config config =
        load(
            MINIMAL
                + """
      tables:
        orders: {partition_by: [Days(At), 'bucket(16, "a,b")', truncate(4, c)], sinks: {lake: {keep: Dropped_Partitions}}, keep: [deletes]}
        '*.*': {partition_by: id, sort_by: 'a DESC, b nulls last'}
      """);
    assertThat(
            new TableSettings(false, config.sinks().get("lake").options(), "public")
                .of(new TableId("public", "orders")))
        .isEqualTo(
            new TableOptions(
                List.of(
                    new Terms.Partition("At", "day"),
                    new Terms.Partition("a,b", "bucket[16]"),
                    new Terms.Partition("c", "truncate[4]")),
                List.of(new Terms.Order("a", true, false), new Terms.Order("b", false, false)),
                Set.of(TableOptions.Keep.DROPPED_PARTITIONS),
                Map.of()));
    assertThat(config.rules().tables()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
  void readsAFileAsPeopleSaveAndTypeIt(String charset) throws IOException {
    String typed =
        MINIMAL.replace("name: shop", "Name: Shop").replace("iceberg", "Iceberg")
            + "Commit_Interval: 1.5 S\nmemory: 1 gib\nbatch: {max_rows: 10_000, max_bytes: 0}\nstate_dir: ${UNSET:-é}\n";
    Config config = load("\uFEFF" + typed.replace("\n", " \r\n"), Charset.forName(charset));
    assertThat(
            List.of(
                config.name(),
                config.sinks().get("lake").commitInterval(),
                config.memory(),
                config.batch(),
                config.stateDir()))
        .containsExactly(
            "shop",
            Duration.ofMillis(1500),
            1L << 30,
            new BatchLimits(10_000, 0),
            folder.resolve("é"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      warehouse:   | warehose:                        | :8: sinks.lake has the unknown key 'warehose'. Did you mean 'warehouse'?
      sinks:       | sink:                            | :5: the file has the unknown key 'sink'. Did you mean 'sinks'?
      iceberg      | iceburg                          | :7: sinks.lake has the unknown type 'iceburg'. Did you mean 'iceberg'?
      name: shop   | # none                           | :2: the file needs the key 'name'.
      name: shop   | name: my shop                    | :1: name: 'my shop' cannot be a name
      name: shop   | name: a\\nname: b                | :2: the file has the key 'name' twice
      PASSWORD     | UNSET                            | :4: source.url: the environment variable 'UNSET' is not set
      postgresql:  | mysql:                           | :4: source.url: this is not a Postgres URL
      ${PASSWORD}  | hunter2: x                       | :4: this is not valid YAML
      ./lake       | s3://bucket/lake                 | :7: sinks.lake: a warehouse in an object store needs a 'catalog'
          ./lake       | ftp://bucket/lake                | :8: sinks.lake.warehouse: this must be a folder on a local disk, s3://
          ./lake | x\\n    catalog: {uri: 'https://me:hunter2@host'} | :7: sinks.lake: a REST catalog needs a 'uri'
          ./lake | x\\n    catalog: https://host | :7: sinks.lake: the sink's 'warehouse' is a folder
          ./lake | x\\n    catalog: hive | :7: sinks.lake: the catalog needs a 'type' of rest, jdbc or glue
          ./lake | x\\n    s3: {secret_access_key: hunter2} | :9: sinks.lake.s3: give both
          ./lake | x\\n    retain: 30d | :7: sinks.lake: snapshots hold deleted values
          ./lake | x\\n    format_version: 1 | :7: sinks.lake: format_version must be 2 or 3
          ./lake | x\\n    table_name: all | :7: sinks.lake: 'all' cannot be the table_name of every table
          ./lake | x\\n    table_properties: {tailrace.stamp: x} | :7: sinks.lake: Tailrace sets the property
          ./lake | x\\ntables: {t: {partition_by: [week(at)]}} | :9: tables.t: partition_by cannot take 'week(at)'
          ./lake | x\\ntables: {t: {partiton_by: a}} | :9: tables.t has the unknown key 'partiton_by'. Did you mean 'partition_by'?
          ./lake | x\\ntables: {t: {keep: [updates]}} | :9: tables.t.keep: 'updates' is not one of
          ./lake | x\\ntables: {t: {sinks: {lak: {sort_by: a}}}} | :9: tables.t.sinks.lak: there is no sink of that name. Did you mean 'lake'?
          ./lake | x\\ntables: {t: {only: [a], sinks: {lake: {new_columns: include}}}} | :9: tables.t.sinks.lake: a sink cannot get new columns that the shared rules hold
          ./lake | x\\ntables: {t: {into: 'all.{tenant}'}} | :9: tables.t: '{tenant}' is no placeholder; write {schema} or {table}
          ./lake | x\\ntables: {t: {into: 'all.*'}} | :9: tables.t: 'into' names one table
          ./lake | x\\ntables: {t: {source_column: {name: a}}} | :9: tables.t: 'source_column' goes with 'into'
          ./lake | x\\n    mode: changelog\\n    metadata_columns: [position] | :7: sinks.lake: 'metadata_columns' is for
          ./lake | x\\n    mode: changelog\\ntables: {t: {keep: deletes}} | :10: tables.t: 'keep' is for mirrors
          ./lake | x\\n  d: {type: duckdb, path: d, mode: history} | :9: sinks.d: 'mode: history' is for iceberg sinks
      ./lake       | x\\ncommit_interval: 10          | :9: commit_interval: '10' is not a length of time
      ./lake       | x\\nmemory: 256                  | :9: memory: 256 B is too little
      ./lake       | x\\nbatch: {max_rows: 0}         | :9: batch: max_rows must be at least 1
      ./lake       | x\\n  twin: {type: iceberg, warehouse: ./x/} | :9: sinks.twin is the same place as sinks.lake
      ./lake       | x\\ntables: {t: {columns: {c: {mask: hash}}}} | :9: tables.t.columns.c: a hash needs a key
          ./lake | x\\nmask_secret: hunter2 | :9: mask_secret: this is too short
          ./lake | x\\ntables: {t: {columns: {c: {mask: redakt}}}} | :9: tables.t.columns.c.mask: 'redakt' is not one of: hash, redact, nullify. Did you mean 'redact'?
          ./lake | x\\ntables: {t: {columns: {c: {drop: maybe}}}} | :9: tables.t.columns.c.drop: 'maybe' is neither true nor false
          ./lake | x\\ntables: {t: {only: []}} | :9: tables.t: 'only' is empty
          ./lake | x\\ntables: {t: {where: {c: }}} | :9: tables.t.where.c has no value
          ./lake | x\\ntables: {t: {where: {c: []}}} | :9: tables.t.where.c is an empty list
          ./lake | x\\ntables: {t: {where: {c: {ge: 1}}}} | :9: tables.t.where.c: 'ge' is not one of: in, not, gt, gte, lt, lte
          ./lake | x\\ntables: {t: {where: {c: {lt: null}}}} | :9: tables.t.where.c.lt takes one value
          ./lake | x\\n  f: {type: files, path: f, mode: mirror} | :9: sinks.f: a files sink can only be a changelog
          ./lake | x\\n  f: {type: files, path: f, tables: []} | :9: sinks.f: 'tables' is empty
          ./lake | x\\n  a: {type: stdout}\\n  b: {type: stdout} | :10: sinks.b is the same place as sinks.a
      ./lake       | x\\n  b: {type: iceberg, warehouse: a,hunter2} | :9: sinks.b has an entry that is not one of its keys
      sinks:       | `  tables:\\nsinks:`             | :5: source.tables has no value
      sinks:       | `  log_budget: 5 bananas\\nsinks:` | :5: source.log_budget: '5 bananas' is not a size
      """)
  void aMistakeIsReportedWithFileLineAndFixAndNoPassword(
      String right, String wrong, String message) {
    assertThatThrownBy(() -> load(MINIMAL.replace(right, wrong.replace("\\n", "\n"))))
        .isInstanceOf(Fault.Usage.class)
        .hasMessageContaining("p.yaml" + message)
        .hasMessageNotContaining("hunter2");
  }

  @Test
  void everyExampleLoads() throws IOException {
    try (Stream<Path> examples = Files.list(HOME.resolve("config"))) {
      assertThat(
              examples
                  .filter(file -> file.toString().endsWith(".yaml"))
                  .map(file -> ConfigLoader.load(file, ENVIRONMENT).sinks()))
          .hasSizeGreaterThan(1)
          .noneMatch(Map::isEmpty);
    }
  }
}
