package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.query.Query;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "sql",
    description =
        "Query the mirrors as of their last commits, in DuckDB's dialect. It works with the daemon running or stopped.",
    footer = {
      "%nExamples:",
      "  tailrace sql shop.yaml 'show tables'",
      "  tailrace sql shop.yaml 'select status, count(*) from orders group by 1'",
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
      paramLabel = "QUERY",
      description = "One select. Tables have their names at the source.")
  String query = "";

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

  @Override
  int run(Config config) throws IOException, SQLException {
    String name = sinkName(config);
    // A running daemon has the state folder.
    Path scratch = Files.createTempDirectory("tailrace-sql-");
    try (Assembly assembly = new Assembly(config.withStateDir(scratch), 1);
        Query engine =
            new Query(
                assembly.store(name),
                assembly.source().defaultSchema(),
                assembly.allocator(),
                scratch)) {
      engine.run(
          query,
          format == Format.JSONL,
          rows -> {
            ResultText text = new ResultText(rows, out());
            switch (format) {
              case TABLE -> text.printTable();
              case CSV -> text.printCsv();
              case JSONL -> text.printLines();
            }
          });
    } finally {
      out().flush();
      FileUtils.deleteQuietly(scratch.toFile());
    }
    return 0;
  }

  private String sinkName(Config config) {
    List<String> readable =
        config.sinks().entrySet().stream()
            .filter(
                each ->
                    each.getValue().connector().isLake()
                        || (each.getValue().mode() == Mode.MIRROR && each.getValue().hasPlace()))
            .sorted(Comparator.comparing(each -> each.getValue().mode() != Mode.MIRROR))
            .map(Map.Entry::getKey)
            .toList();
    return readable.stream()
        .filter(name -> sink == null || name.equalsIgnoreCase(sink))
        .findFirst()
        .orElseThrow(
            () ->
                new Fault.Usage(
                    "sql reads iceberg sinks, and mirrors in postgres and duckdb. "
                        + file
                        + (readable.isEmpty()
                            ? " has none."
                            : " has these: " + String.join(", ", readable) + ".")));
  }
}
