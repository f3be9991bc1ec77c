package dev.tailrace.daemon.cli;

import java.time.Duration;
import picocli.CommandLine;

/** The option of the commands that wait for ever, unless they are told otherwise. */
final class Patience {
  @CommandLine.Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "Give up waiting after this long (default: never).")
  Duration timeout = Duration.ZERO;
}
