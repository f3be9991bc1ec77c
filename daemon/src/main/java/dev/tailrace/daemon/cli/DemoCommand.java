package dev.tailrace.daemon.cli;

import static java.util.Objects.requireNonNull;

import dev.tailrace.daemon.demo.Demo;
import java.io.IOException;
import java.nio.file.Files;
import java.sql.SQLException;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "demo",
    description = "Mirror a throwaway Postgres under load, and show that both sides agree.",
    footer = {"%nExample:", "  tailrace demo"})
final class DemoCommand implements Callable<Integer> {
  @CommandLine.Spec CommandLine.Model.@Nullable CommandSpec spec;

  @Override
  public Integer call() throws IOException, SQLException, InterruptedException {
    return Demo.run(
            Files.createTempDirectory("tailrace-demo-"),
            requireNonNull(spec).commandLine().getOut())
        ? 0
        : 1;
  }
}
