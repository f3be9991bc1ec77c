package dev.tailrace.daemon.cli;

import static java.util.Objects.requireNonNull;

import dev.tailrace.daemon.config.Scalars;
import dev.tailrace.pipeline.contract.Fault;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.logging.LogManager;
import picocli.CommandLine;

/** Exit 0: done. 1: failed, a table is paused, or contents differ. 2: bad usage or config. */
@CommandLine.Command(
    name = "tailrace",
    description = "Keeps exact, live copies of database tables.",
    subcommands = {
      DemoCommand.class,
      RunCommand.class,
      StatusCommand.class,
      DrainCommand.class,
      VerifyCommand.class,
      TailCommand.class,
      SqlCommand.class,
      TablesCommand.Pause.class,
      TablesCommand.Resume.class,
      TablesCommand.Resync.class,
      AcceptCommand.class,
      ReattachCommand.class,
      RemoveCommand.class
    },
    footer =
        "%nExit codes: 0 done; 1 failed, a table is paused, or contents differ; 2 bad usage or config.")
public final class Main {
  /** The launcher sets this when standard error is a terminal. */
  static final boolean TERMINAL = Boolean.getBoolean("tailrace.terminal");

  @CommandLine.Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = CommandLine.ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  private Main() {}

  public static void main(String[] arguments) {
    // Drivers log there what they also throw, or what only they care about.
    LogManager.getLogManager().reset();
    if (TERMINAL) {
      // Each log line first wipes the progress bar from its row.
      System.setProperty("org.slf4j.simpleLogger.dateTimeFormat", "'\r\033[K'HH:mm:ss");
    }
    System.exit(commandLine().execute(arguments));
  }

  public static CommandLine commandLine() {
    return new CommandLine(new Main())
        .setExpandAtFiles(false)
        .setCaseInsensitiveEnumValuesAllowed(true)
        .registerConverter(
            Duration.class,
            text -> {
              try {
                return Scalars.duration(text);
              } catch (IllegalArgumentException e) {
                throw new CommandLine.TypeConversionException(e.getMessage());
              }
            })
        .setExecutionExceptionHandler(
            (thrown, line, parsed) -> {
              Throwable error =
                  (thrown instanceof CompletionException || thrown instanceof ExecutionException)
                      ? requireNonNull(thrown.getCause())
                      : thrown;
              if (error instanceof Fault || error instanceof UncheckedIOException) {
                line.getErr().println(error.getMessage());
              } else {
                error.printStackTrace(line.getErr());
              }
              line.getErr().flush();
              return error instanceof Fault.Usage ? 2 : 1;
            });
  }
}
