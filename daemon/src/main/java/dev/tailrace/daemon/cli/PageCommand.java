package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import picocli.CommandLine;

@CommandLine.Command(
    name = "page",
    description =
        "Print the address of the daemon's web page. It holds the token, so keep it to yourself.",
    footer = {"%nExample:", "  xdg-open \"$(tailrace page shop.yaml)\""})
final class PageCommand extends PipelineCommand {
  @Override
  int run(Config config) {
    out().println(daemon(config, "run").page());
    return 0;
  }

  @Override
  int run(Folder folder) {
    out().println(daemon(folder, "run").page());
    return 0;
  }
}
