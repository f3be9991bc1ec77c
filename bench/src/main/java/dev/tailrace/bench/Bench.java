package dev.tailrace.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tailrace.localpg.LocalPostgres;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.apache.commons.io.file.PathUtils;
import picocli.CommandLine;

@CommandLine.Command(
    name = "bench",
    showDefaultValues = true,
    description = "Copies a table and reads a backlog, with Tailrace and with its peers.")
public final class Bench implements Callable<Integer> {
  private static final String DATABASE = "postgres";
  private static final Path HOME = Path.of(System.getProperty("tailrace.home", "."));
  private static final Map<String, String> SINKS =
      new TreeMap<>(
          Map.of("discard", "{type: discard}", "iceberg", "{type: iceberg, warehouse: lake}"));

  @CommandLine.Option(names = "--rows", description = "Rows to copy.")
  int rows = 3_000_000;

  @CommandLine.Option(
      names = "--changes",
      description = "Changes in the backlog, a multiple of 5000.")
  int changes = 2_000_000;

  @CommandLine.Option(names = "--rounds", description = "Runs of each; the median is shown.")
  int rounds = 3;

  @CommandLine.Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Show this help.")
  boolean help;

  public static void main(String[] arguments) {
    System.exit(new CommandLine(new Bench()).execute(arguments));
  }

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (rows < 1 || rounds < 1 || changes < 5000 || changes % 5000 != 0) {
      System.err.println(
          "--rows and --rounds must be at least 1, and --changes a multiple of 5000.");
      return 2;
    }
    Path scratch = Files.createTempDirectory("tailrace-bench-");
    try (LocalPostgres server =
        LocalPostgres.start(
            "shared_buffers = 1GB",
            "max_wal_size = 16GB",
            "autovacuum = off",
            "max_replication_slots = " + (4 * rounds + 2))) {
      if (server.client("psql").isEmpty()
          || server.client("pg_recvlogical").isEmpty()
          || !Files.isExecutable(Measure.GNU_TIME)) {
        System.err.println(
            "The benchmark needs GNU time, and an installed Postgres with psql and pg_recvlogical. On Debian: apt-get install time postgresql");
        return 1;
      }
      new Run(server, scratch).all();
      return 0;
    } finally {
      PathUtils.deleteDirectory(scratch);
    }
  }

  private final class Run {
    private final LocalPostgres server;
    private final Path scratch;
    private final Map<String, List<Measure>> copies = new LinkedHashMap<>();
    private final Map<String, List<Measure>> backlogs = new LinkedHashMap<>();
    private final Map<String, Measure> idle = new HashMap<>();

    Run(LocalPostgres server, Path scratch) {
      this.server = server;
      this.scratch = scratch;
    }

    /**
     * Every round has slots and sinks of its own, so that all read the same table and the same
     * backlog.
     */
    void all() throws IOException, InterruptedException {
      load("orders.sql", "rows=" + rows);
      server.execute(DATABASE, "create publication peer for table orders");
      for (int round = 0; round < rounds; round++) {
        copy(round);
      }
      load("backlog.sql", "changes=" + changes);
      for (int round = 0; round < rounds; round++) {
        backlog(round);
      }
      System.out.printf(
          "%nPostgres %s, %d cores, median of %d. Times are less a run with nothing to do.%n",
          query("show server_version"), Runtime.getRuntime().availableProcessors(), rounds);
      print("copy", rows, "rows", copies);
      print("backlog", changes, "changes", backlogs);
    }

    private void load(String script, String variable) throws IOException, InterruptedException {
      System.err.println("Loading " + script);
      psql("-v", variable, "-f", HOME.resolve("bench/workload").resolve(script).toString());
      server.execute(DATABASE, "checkpoint");
    }

    private void copy(int round) throws IOException, InterruptedException {
      System.err.println("Copying, round " + (round + 1));
      add(
          copies,
          "psql binary COPY",
          psql("-c", "copy orders to stdout (format binary)").less(psql("-c", "select")));
      for (String sink : SINKS.keySet()) {
        Files.writeString(
            Files.createDirectories(scratch.resolve(sink + round)).resolve("bench.yaml"),
            "name: %s%d\nsource: {type: postgres, url: '%s'}\nsinks: {%1$s: %s}\n"
                .formatted(sink, round, server.url(DATABASE), SINKS.get(sink)));
        Measure full = tailrace(sink, round);
        idle.put(sink + round, tailrace(sink, round));
        add(copies, "Tailrace into " + sink, full.less(requireNonNull(idle.get(sink + round))));
      }
      query("select pg_create_logical_replication_slot('peer" + round + "', 'pgoutput')");
      idle.put("peer" + round, recvlogical(round));
    }

    private void backlog(int round) throws IOException, InterruptedException {
      System.err.println("Reading the backlog, round " + (round + 1));
      add(
          backlogs,
          "pg_recvlogical",
          recvlogical(round).less(requireNonNull(idle.get("peer" + round))));
      for (String sink : SINKS.keySet()) {
        add(
            backlogs,
            "Tailrace into " + sink,
            tailrace(sink, round).less(requireNonNull(idle.get(sink + round))));
      }
    }

    private Measure psql(String... arguments) throws IOException, InterruptedException {
      return Measure.of(
          scratch,
          Stream.concat(
                  Stream.of(
                      server.client("psql").orElseThrow().toString(),
                      "-Xq",
                      "-v",
                      "ON_ERROR_STOP=1",
                      server.url(DATABASE)),
                  Stream.of(arguments))
              .toList());
    }

    private Measure recvlogical(int round) throws IOException, InterruptedException {
      return Measure.of(
          scratch,
          List.of(
              server.client("pg_recvlogical").orElseThrow().toString(),
              "-d",
              server.url(DATABASE),
              "--slot",
              "peer" + round,
              "--start",
              "--no-loop",
              "--endpos",
              query("select pg_current_wal_flush_lsn()"),
              "-o",
              "proto_version=1",
              "-o",
              "publication_names=peer",
              "-o",
              "binary=true",
              "-F",
              "0",
              "-f",
              "/dev/null"));
    }

    /** A time counts only if the sink then has as many rows as the table. */
    private Measure tailrace(String sink, int round) throws IOException, InterruptedException {
      String program = HOME.resolve("bin/tailrace").toString();
      String file = scratch.resolve(sink + round).resolve("bench.yaml").toString();
      Measure measure = Measure.of(scratch, List.of(program, "run", "--once", file));
      String status =
          new String(
              new ProcessBuilder(program, "status", "--json", file)
                  .start()
                  .getInputStream()
                  .readAllBytes(),
              UTF_8);
      if (!status.contains("\"rows\":" + query("select count(*) from orders") + ",")) {
        throw new IOException("the mirror's row count is not the table's: " + status);
      }
      return measure;
    }

    private String query(String sql) {
      return server.query(DATABASE, sql).get(0);
    }
  }

  private static void add(Map<String, List<Measure>> runs, String who, Measure measure) {
    runs.computeIfAbsent(who, key -> new ArrayList<>()).add(measure);
  }

  /** The first entry is the peer. */
  private static void print(String job, int count, String unit, Map<String, List<Measure>> runs) {
    double peer = Measure.median(runs.values().iterator().next()).seconds();
    System.out.printf(
        "%n%-28s %8s %11s %8s %7s %9s  %s%n",
        String.format(Locale.ROOT, "%s of %,d %s", job, count, unit),
        "seconds",
        unit + "/s",
        "to peer",
        "CPU s",
        "peak RSS",
        "each round");
    runs.forEach(
        (who, all) -> {
          Measure median = Measure.median(all);
          System.out.printf(
              Locale.ROOT,
              "%-28s %8.2f %,11.0f %7.2fx %7.1f %6d MB  %s%n",
              who,
              median.seconds(),
              count / median.seconds(),
              peer / median.seconds(),
              median.cpuSeconds(),
              median.peakBytes() >> 20,
              all.stream()
                  .map(run -> String.format(Locale.ROOT, "%.2f", run.seconds()))
                  .collect(joining(" ")));
        });
  }
}
