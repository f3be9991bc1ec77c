package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.admin.AdminClient;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.pipeline.config.Notices;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.runtime.command.Tags;
import java.io.IOException;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "tag",
    description =
        "Catch up, and tag every table of the lake at one commit of the source, for any engine to read.",
    footer = {
      "%nExamples:",
      "  tailrace tag shop.yaml close_2027_01 --keep 400d",
      "  tailrace tag shop.yaml nightly --replace"
    })
final class TagCommand extends PipelineCommand {
  @CommandLine.Parameters(index = "1", paramLabel = "NAME", description = "The tag's name.")
  String name = "";

  @CommandLine.Option(
      names = "--keep",
      paramLabel = "TIME",
      description = "How long the tag, and all rows that it has, are kept (default: 30d).")
  Duration keep = Duration.ofDays(30);

  @CommandLine.Option(
      names = "--replace",
      description = "Move a tag of this name, if there is one.")
  boolean replace;

  @CommandLine.Option(names = "--sink", paramLabel = "SINK", description = "Only in this sink.")
  @Nullable String sink;

  @CommandLine.Mixin Patience patience = new Patience();

  @Override
  int run(Config config) throws IOException, InterruptedException, ExecutionException {
    Command.Tag command = new Command.Tag(name, keep.toMillis(), sink, replace);
    Optional<AdminClient> daemon = AdminClient.find(config.stateDir());
    Tags tags =
        daemon.isPresent()
            ? daemon.get().tag(command, patience.timeout)
            : runAlone(
                config, false, pipeline -> pipeline.tag(command), patience.timeout, "tagged");
    PrintWriter out = (config.prints() && daemon.isEmpty()) ? err() : out();
    for (Tags.InSink lake : tags.sinks()) {
      int count = lake.tables().size();
      out.printf(
          Locale.ROOT,
          "%s: tagged %,d %s as %s%s.%n",
          lake.sink(),
          count,
          count == 1 ? "table" : "tables",
          name,
          lake.position() == null ? "" : ", at " + lake.position());
      if (!lake.refreshed().isEmpty()) {
        out.println(
            StatusText.plain(
                lake.sink()
                    + ": also tagged, but refreshed and so read a moment apart: "
                    + Notices.names(lake.refreshed())));
      }
      if (!lake.untagged().isEmpty()) {
        out.println(
            StatusText.plain(
                lake.sink()
                    + ": NOT tagged, since paused or waiting for a copy: "
                    + Notices.names(lake.untagged())
                    + ". To see why, run: "
                    + commandLine("status")));
      }
    }
    return tags.sinks().stream().allMatch(lake -> lake.untagged().isEmpty()) ? 0 : 1;
  }
}
