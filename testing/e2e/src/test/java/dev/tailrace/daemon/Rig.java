package dev.tailrace.daemon;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tailrace.builder.TableId;
import dev.tailrace.daemon.cli.Main;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.store.LocalFiles;
import dev.tailrace.pipeline.verify.Report;
import dev.tailrace.pipeline.verify.Verdict;
import dev.tailrace.reader.Lake;
import dev.tailrace.testkit.Conveyor;
import dev.tailrace.testkit.TestDatabase;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.awaitility.core.ThrowingRunnable;

/**
 * A database, a config and a lake. Short commands run in this JVM; a daemon is a process of
 * bin/tailrace.
 */
final class Rig implements AutoCloseable {
  static final Path HOME = Path.of(System.getProperty("tailrace.home"));

  static final String ARCHIVE = "  archive: {type: files, path: ./archive, format: jsonl}\n";
  private static final int PATIENCE_SECONDS = Integer.getInteger("tailrace.patience", 120);

  record Result(int code, String out, String err) {}

  final TestDatabase db;
  final Path folder;
  final Path file;
  private final List<Process> processes = new ArrayList<>();
  String url;

  Rig(Path folder) {
    this(folder, new TestDatabase());
  }

  Rig(Path folder, TestDatabase db) {
    this.db = db;
    this.folder = folder;
    this.file = folder.resolve("pipeline.yaml");
    this.url = db.url();
    configure("tables: [public.*]", "");
  }

  /** Writes the config, with more keys for the source, and more lines after the sink's. */
  void configure(String source, String more) {
    configureSource("{type: postgres, url: '%s', %s}".formatted(url, source), more);
  }

  /** The same for any source. */
  void configureSource(String source, String more) {
    write(source, "  lake: {type: iceberg, warehouse: ./lake}\n" + more);
  }

  void write(String source, String sinks) {
    try {
      Files.writeString(
          file,
          "name: %s\ncommit_interval: 200ms\nsource: %s\nsinks:\n%s\n"
              .formatted(db.name(), source, sinks));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Has the daemon commit only when it has caught up, is drained or is stopped. */
  void commitRarely() throws IOException {
    Files.writeString(file, Files.readString(file).replace("200ms", "1h"));
  }

  /** The name of the slot, of the publication and of the daemon's sessions. */
  String slot() {
    return "tailrace_" + db.name();
  }

  static Result command(String... arguments) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int code =
        Main.commandLine()
            .setOut(new PrintWriter(out))
            .setErr(new PrintWriter(err))
            .execute(arguments);
    return new Result(code, out.toString(), err.toString());
  }

  Result cli(String command, String... more) {
    return command(
        Stream.concat(Stream.of(command, file.toString()), Stream.of(more)).toArray(String[]::new));
  }

  /** Each row of a query's result, with spaces between its cells. */
  List<String> sql(String query, String... more) {
    return ok(cli(
            "sql",
            Stream.concat(Stream.of(query, "--format", "jsonl"), Stream.of(more))
                .toArray(String[]::new)))
        .out()
        .lines()
        .map(line -> Json.tree(line).valueStream().map(JsonNode::asText).collect(joining(" ")))
        .toList();
  }

  Result tryOnce() {
    return cli("run", "--once", "--timeout", PATIENCE_SECONDS + "s");
  }

  Report verify(String... more) {
    Result result =
        cli(
            "verify",
            Stream.concat(Stream.of("--json", "--timeout", PATIENCE_SECONDS + "s"), Stream.of(more))
                .toArray(String[]::new));
    assertThat(result.out()).as("%s", result).startsWith("{");
    Report report = Json.read(result.out(), Report.VERSION, Report.class);
    assertThat(result.code()).isEqualTo(report.passes() ? 0 : 1);
    return report;
  }

  void assertVerified(String... more) {
    assertThat(verify(more).tables())
        .isNotEmpty()
        .allMatch(table -> table.outcome() == Verdict.Outcome.EQUAL);
  }

  /**
   * How many rows the pipeline reads from some of the source's tables meanwhile. The server counts
   * those of a session once it has ended.
   */
  long rowsRead(Runnable work, String... tables) {
    LongSupplier count =
        () -> {
          eventually(
              () ->
                  assertThat(
                          db.value(
                              "select count(*) from pg_stat_activity where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()"))
                      .isEqualTo("0"));
          return Long.parseLong(
              db.value(
                  "select coalesce(sum(seq_tup_read + coalesce(idx_tup_fetch, 0)), 0) from pg_stat_user_tables where relname similar to '"
                      + String.join("|", tables)
                      + "'"));
        };
    long before = count.getAsLong();
    work.run();
    return count.getAsLong() - before;
  }

  Result ok(Result result) {
    assertThat(result.code()).as("%s", result).isZero();
    return result;
  }

  /** Catches up, and compares every table. */
  void sync() {
    ok(tryOnce());
    assertMirrored();
  }

  Status status() {
    return Json.read(cli("status", "--json").out(), Status.VERSION, Status.class);
  }

  Status.Table status(String table) {
    return status().tables().stream()
        .filter(row -> row.table().endsWith("." + table) && row.sink().equals("lake"))
        .findFirst()
        .orElseThrow(() -> new AssertionError("no status for " + table));
  }

  Process start(String... javaOptions) throws IOException {
    return start(file.getFileName(), javaOptions);
  }

  /** Takes a config, or a folder of them. */
  Process start(Path config, String... javaOptions) throws IOException {
    return start(
        program(config, "run")
            .redirectErrorStream(true)
            .redirectOutput(Files.writeString(folder.resolve("log"), "").toFile()),
        javaOptions);
  }

  /** Starts a command whose two outputs go to the files NAME.out and NAME.err. */
  Process launch(String name, String command, String... more) throws IOException {
    return start(
        program(file.getFileName(), command, more)
            .redirectOutput(folder.resolve(name + ".out").toFile())
            .redirectError(folder.resolve(name + ".err").toFile()));
  }

  private ProcessBuilder program(Path config, String command, String... more) {
    return new ProcessBuilder(
            Stream.concat(
                    Stream.of(HOME.resolve("bin/tailrace").toString(), command, config.toString()),
                    Stream.of(more))
                .toList())
        .directory(folder.toFile());
  }

  private Process start(ProcessBuilder builder, String... javaOptions) throws IOException {
    // The quick compiler alone starts sooner, and these runs are short.
    builder
        .environment()
        .put("TAILRACE_JAVA_OPTS", "-XX:TieredStopAtLevel=1 " + String.join(" ", javaOptions));
    Process process = builder.start();
    processes.add(process);
    // A test that has timed out may never close its rig.
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    return process;
  }

  boolean isRunning() {
    return processes.stream().anyMatch(Process::isAlive);
  }

  /** What the latest daemon has printed. */
  String log() {
    return output("log");
  }

  /** Without those about slow sinks, which a busy machine causes. */
  static List<String> warnings(String log) {
    return log.lines()
        .filter(line -> line.contains("WARN") && !line.contains("is slow to answer"))
        .toList();
  }

  String output(String name) {
    try {
      return Files.exists(folder.resolve(name)) ? Files.readString(folder.resolve(name)) : "";
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void eventually(ThrowingRunnable assertion) {
    try {
      await()
          .atMost(Duration.ofSeconds(PATIENCE_SECONDS))
          .pollDelay(Duration.ZERO)
          .pollInterval(Duration.ofMillis(100))
          .pollInSameThread()
          .ignoreExceptions()
          .untilAsserted(assertion);
    } catch (RuntimeException e) {
      throw new AssertionError(e.getMessage() + "\n" + log(), e);
    }
  }

  /** Waits for the daemon to have every table up to this moment, and compares them. */
  void awaitSync() {
    String now = db.value("select pg_current_wal_flush_lsn()");
    eventually(
        () -> {
          assertThat(folder.resolve(".tailrace/" + db.name() + "/admin.json")).exists();
          Status status = status();
          List<Status.Table> live =
              status.tables().stream().filter(table -> table.state() != TableState.GONE).toList();
          assertThat(status.sinkErrors()).isEmpty();
          assertThat(live.stream().filter(table -> table.sink().equals("lake")))
              .hasSameSizeAs(Comparison.tables(db));
          assertThat(live)
              .allMatch(
                  table ->
                      table.state() == TableState.REFRESHING
                          || (table.state() == TableState.STREAMING
                              && lsn(table.position()) >= lsn(now)));
          // Their positions move only with their rows.
          live.stream()
              .filter(table -> table.state() == TableState.REFRESHING)
              .map(table -> table.table().substring("public.".length()))
              .distinct()
              .forEach(this::assertMirrored);
        });
    assertMirrored();
  }

  static long lsn(String text) {
    return org.postgresql.replication.LogSequenceNumber.valueOf(text).asLong();
  }

  Lake lake() {
    return new Lake(folder.resolve("lake"));
  }

  void assertMirrored() {
    Comparison.tables(db).forEach(this::assertMirrored);
  }

  void assertMirrored(String table) {
    try (Lake lake = lake()) {
      Comparison.assertEqual(db, table, lake.table("public", table));
    }
  }

  long copiesOf(String table) {
    return copiesOf("public", table);
  }

  long copiesOf(String schema, String table) {
    return snapshots(schema, table).filter(summary -> summary.containsKey("tailrace.copy")).count();
  }

  Stream<Map<String, String>> snapshots(String table) {
    return snapshots("public", table);
  }

  private Stream<Map<String, String>> snapshots(String schema, String table) {
    try (Lake lake = lake()) {
      return StreamSupport.stream(lake.table(schema, table).snapshots().spliterator(), false)
          .map(snapshot -> snapshot.summary());
    }
  }

  String rowsInLake(String table) {
    try (Lake lake = lake()) {
      return Comparison.rows(lake.table("public", table)).toString();
    }
  }

  /**
   * The transactions that the snapshots of a {@link Conveyor}'s table are at, which must never go
   * back.
   */
  static List<Integer> statesOf(Table mirror) {
    List<Integer> states =
        StreamSupport.stream(mirror.snapshots().spliterator(), false)
            .map(
                snapshot ->
                    Conveyor.stateOf(
                        Lake.rows(IcebergGenerics.read(mirror).useSnapshot(snapshot.snapshotId()))
                            .stream()
                            .map(row -> row.get(0) + " " + row.get(1))
                            .toList()))
            .toList();
    assertThat(states).as(mirror.name()).isSorted();
    return states;
  }

  static void signal(Process process, String name) throws IOException, InterruptedException {
    assertThat(
            new ProcessBuilder("bash", "-c", "kill -" + name + " " + process.pid())
                .start()
                .waitFor())
        .isZero();
  }

  Process startStandby() throws IOException {
    return start(
        program(file.getFileName(), "run", "--standby")
            .redirectErrorStream(true)
            .redirectOutput(Files.writeString(folder.resolve("log"), "").toFile()));
  }

  /** Kills every process that it has started. */
  void stop() {
    processes.forEach(process -> process.destroyForcibly().onExit().join());
  }

  @Override
  public void close() {
    stop();
    eventually(db::close);
  }

  /** A mirror's rows, sorted, each as its cells with spaces between them. */
  List<String> plainRows(String schema, String table) {
    return plainRows(schema, table, Integer.MAX_VALUE);
  }

  List<String> plainRows(String schema, String table, int columns) {
    try (Lake lake = lake()) {
      var mirror = lake.table(schema, table);
      return Lake.rows(IcebergGenerics.read(mirror)).stream()
          .map(
              row ->
                  IntStream.range(0, Math.min(columns, mirror.schema().columns().size()))
                      .mapToObj(i -> String.valueOf(row.get(i)))
                      .collect(joining(" ")))
          .sorted()
          .toList();
    }
  }

  /** The rows of a changelog in JSON Lines, in source order. */
  List<JsonNode> changelog(String path, String schema, String table) {
    try (Stream<Path> files =
        Files.walk(LocalFiles.folder(folder.resolve(path), new TableId(schema, table)))) {
      List<JsonNode> rows = new ArrayList<>();
      for (Path part : files.filter(name -> name.toString().endsWith(".jsonl")).toList()) {
        Files.readAllLines(part).forEach(line -> rows.add(Json.tree(line)));
      }
      rows.sort(
          Comparator.<JsonNode, String>comparing(row -> row.get("_position").asText())
              .thenComparingLong(row -> row.get("_seq").asLong()));
      return rows;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Runs once, and expects that this table alone is paused. Returns why. */
  String pauseOf(String table) {
    Result result = tryOnce();
    assertThat(result.code()).as("%s", result).isEqualTo(1);
    assertThat(status().tables().stream().filter(row -> row.state() == TableState.PAUSED))
        .as("%s", result)
        .isNotEmpty()
        .allMatch(row -> row.table().endsWith("." + table));
    return status().tables().stream()
        .filter(row -> row.state() == TableState.PAUSED)
        .findFirst()
        .orElseThrow()
        .reason();
  }

  /** Waits until the daemon has every table streaming. */
  void awaitStreaming() {
    eventually(
        () -> {
          assertThat(folder.resolve(".tailrace/" + db.name() + "/admin.json")).exists();
          Status status = status();
          assertThat(status.running()).isTrue();
          assertThat(status.tables())
              .isNotEmpty()
              .anyMatch(table -> table.state() == TableState.STREAMING)
              .allMatch(
                  table ->
                      table.state() == TableState.STREAMING
                          || table.state() == TableState.REFRESHING
                          || table.state() == TableState.GONE);
        });
  }

  /** Waits until the daemon has moved a table on. */
  void awaitProgress() {
    awaitStreaming();
    String before = status().tables().get(0).position();
    eventually(() -> assertThat(status().tables().get(0).position()).isNotEqualTo(before));
  }

  /** Each change in the archive, as its operation and those of some cells that are not null. */
  List<String> changes(String schema, String table, String... columns) {
    return changelog("archive", schema, table).stream()
        .map(
            row ->
                Stream.concat(Stream.of("_op"), Stream.of(columns))
                    .map(row::path)
                    .filter(cell -> !cell.isNull() && !cell.isMissingNode())
                    .map(JsonNode::asText)
                    .collect(joining(" ")))
        .toList();
  }
}
