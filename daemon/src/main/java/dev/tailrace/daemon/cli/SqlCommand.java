package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.config.Scalars;
import dev.tailrace.daemon.query.Database;
import dev.tailrace.daemon.query.Query;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.config.Moments;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "sql",
    description =
        "Query the mirrors in DuckDB's dialect, with a lake's tables all at one moment. It works with the daemon running or stopped.",
    footer = {
      "%nExamples:",
      "  tailrace sql shop.yaml",
      "  tailrace sql shop.yaml 'show tables'",
      "  tailrace sql shop.yaml 'select status, count(*) from orders group by 1'",
      "  tailrace sql shop.yaml --at '2h ago' 'from orders where id = 7'",
      "  tailrace sql shards/ 'from eu.public.orders union all by name from us.public.orders'",
      "  tailrace sql shop.yaml --format csv 'from orders' > orders.csv"
    })
final class SqlCommand extends PipelineCommand {
  enum Format {
    TABLE,
    CSV,
    JSONL
  }

  @CommandLine.Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "QUERY",
      description =
          "One select. Tables have their names at the source. Without it, a prompt opens.")
  @Nullable String query;

  @CommandLine.Option(
      names = "--sink",
      paramLabel = "NAME",
      description = "The sink to read (default: the first that has mirrors).")
  @Nullable String sink;

  @CommandLine.Option(
      names = "--format",
      paramLabel = "FORMAT",
      description = "table (the default), csv or jsonl.")
  Format format = Format.TABLE;

  @CommandLine.Option(
      names = "--at",
      paramLabel = "TIME",
      description = "Read a lake as it was then, such as '2027-01-31 18:00' in UTC or '2h ago'.")
  @Nullable String at;

  @Override
  int run(Config config) throws IOException, SQLException {
    if (sinkName(config).isEmpty()) {
      List<String> readable = readable(config);
      throw new Fault.Usage(
          "sql reads iceberg sinks, and mirrors in postgres and duckdb. "
              + file
              + (readable.isEmpty()
                  ? " has none."
                  : " has these: " + String.join(", ", readable) + "."));
    }
    return run(List.of(config), config.name(), false);
  }

  @Override
  int run(Folder folder) throws IOException, SQLException {
    List<Folder.Entry> entries = folder.entries();
    entries.stream()
        .filter(entry -> entry.error() != null)
        .forEach(entry -> remark("Left out: " + entry.error()));
    List<Config> configs =
        Folder.configs(entries).stream().filter(config -> sinkName(config).isPresent()).toList();
    if (configs.isEmpty()) {
      throw new Fault.Usage(
          "sql reads iceberg sinks, and mirrors in postgres and duckdb. No pipeline of "
              + file
              + " has one"
              + (sink == null ? "." : " named " + sink + "."));
    }
    return run(configs, "tailrace", true);
  }

  private int run(List<Config> configs, String prompt, boolean qualifies)
      throws IOException, SQLException {
    Instant then = at == null ? null : time(at);
    // A running daemon has the state folders.
    Path scratch = Files.createTempDirectory("tailrace-sql-");
    List<Assembly> assemblies = new ArrayList<>();
    try {
      List<Database> databases = new ArrayList<>();
      for (Config config : configs) {
        Assembly assembly =
            new Assembly(config.withStateDir(scratch.resolve("state").resolve(config.name())), 1);
        assemblies.add(assembly);
        databases.add(
            new Database(
                config.name(),
                assembly.sink(sinkName(config).orElseThrow()),
                assembly.source().defaultSchema()));
      }
      Prompt.Statement statement =
          sql -> {
            try (Query engine =
                new Query(databases, qualifies, then, assemblies.get(0).allocator(), scratch)) {
              engine.run(sql, format == Format.JSONL, this::print);
              out().flush();
              engine.notices().forEach(notice -> remark(StatusText.plain(notice)));
            } finally {
              out().flush();
              err().flush();
            }
          };
      if (query == null) {
        return new Prompt(prompt, err()).run(statement) ? 0 : 1;
      }
      statement.run(query);
      return 0;
    } finally {
      assemblies.forEach(Assembly::close);
      FileUtils.deleteQuietly(scratch.toFile());
    }
  }

  private void print(ResultSet rows) throws SQLException, IOException {
    ResultText text = new ResultText(rows, out());
    switch (format) {
      case TABLE -> text.printTable();
      case CSV -> text.printCsv();
      case JSONL -> text.printLines();
    }
  }

  private static Instant time(String typed) {
    try {
      String text = typed.strip();
      return text.matches("(?i).* ago")
          ? Instant.now().minus(Scalars.duration(text.substring(0, text.length() - "ago".length())))
          : Moments.instant(Moments.FORM.parse(text));
    } catch (IllegalArgumentException | DateTimeException e) {
      throw new Fault.Usage(
          "--at: '"
              + typed
              + "' is not a time. Write one like '2027-01-31 18:00', which is in UTC, '2027-01-31 19:00+01' or '2h ago'.");
    }
  }

  private static List<String> readable(Config config) {
    return config.sinks().entrySet().stream()
        .filter(
            each ->
                each.getValue().connector().isLake()
                    || (each.getValue().mode() == Mode.MIRROR && each.getValue().hasPlace()))
        .sorted(Comparator.comparing(each -> each.getValue().mode() != Mode.MIRROR))
        .map(Map.Entry::getKey)
        .toList();
  }

  private Optional<String> sinkName(Config config) {
    return readable(config).stream()
        .filter(name -> sink == null || name.equalsIgnoreCase(sink))
        .findFirst();
  }
}
