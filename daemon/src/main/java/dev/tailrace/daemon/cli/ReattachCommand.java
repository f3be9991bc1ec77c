package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.run.Assembly;
import java.io.Closeable;
import java.io.IOException;
import picocli.CommandLine;

@CommandLine.Command(
    name = "reattach",
    description = {
      "Bind the sinks to a new server that has the same rows, with no copy.",
      "Stop all writes, run drain, point source.url at the new server, and run this before writes start there."
    },
    footer = {"%nExample:", "  tailrace reattach shop.yaml"})
final class ReattachCommand extends PipelineCommand {
  @Override
  int run(Config config) throws IOException {
    try (Closeable lock = lock(config)) {
      err().println("Connecting. This waits for transactions that are open at the source.");
      err().flush();
      try (Assembly assembly = new Assembly(config, 1)) {
        if (!assembly.reattach()) {
          out().println("The sinks can go on from this server's log, so nothing was changed.");
          return 0;
        }
      }
      try (Assembly assembly = new Assembly(config, 1)) {
        int code = report(assembly.pipeline().storedStatus(false), out());
        out()
            .println(
                "Writes may start. Run the pipeline, and prove the mirrors with: "
                    + commandLine("verify"));
        return code;
      }
    }
  }
}
