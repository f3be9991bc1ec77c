package dev.tailrace.dist;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Somebody who is not root, with a home folder that has a space in its name. */
final class Visitor implements AutoCloseable {
  private static final boolean ROOT = System.getProperty("user.name").equals("root");

  record Result(int code, String output) {}

  final Path home;
  final Map<String, String> environment = new HashMap<>();
  private final Path top;
  private final List<Process> processes = new ArrayList<>();

  Visitor() throws IOException {
    top = Files.createTempDirectory("tailrace-visitor-");
    home = Files.createDirectory(top.resolve("my files"));
    environment.putAll(
        Map.of(
            "PATH",
            "/usr/local/bin:/usr/bin:/bin",
            "HOME",
            home.toString(),
            "JAVA_HOME",
            System.getProperty("java.home"),
            "TAILRACE_JAVA_OPTS",
            "-XX:TieredStopAtLevel=1 -Djava.io.tmpdir=" + top));
  }

  /**
   * Runs a script in the home folder as this process's own user, and gives the visitor all that it
   * has made.
   */
  void prepare(String script, String... arguments) throws Exception {
    Result result =
        finish(
            start(
                List.of(),
                script
                    + (ROOT
                        ? "\nfind .. -links 1 -exec chown -h 65534 {} + -o -type d -exec chown 65534 {} +"
                        : ""),
                arguments));
    assertThat(result.code()).as(result.output()).isZero();
  }

  /** Unpacks the tarball into {@code tailrace}. */
  void unpack() throws Exception {
    prepare(
        "mkdir tailrace; tar -xzf \"$1\" -C tailrace --strip-components 1",
        System.getProperty("tailrace.tarball"));
  }

  Process start(String script) throws IOException {
    return start(
        ROOT ? List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups") : List.of(),
        script);
  }

  private Process start(List<String> prefix, String script, String... arguments)
      throws IOException {
    // What it has put in the background ends with it.
    String whole = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + script;
    ProcessBuilder builder =
        new ProcessBuilder(
                Stream.of(
                        prefix,
                        List.of("bash", "-eo", "pipefail", "-c", whole, "bash"),
                        List.of(arguments))
                    .flatMap(List::stream)
                    .toList())
            .directory(home.toFile())
            .redirectErrorStream(true)
            .redirectOutput(top.resolve(processes.size() + ".out").toFile());
    builder.environment().clear();
    builder.environment().putAll(environment);
    processes.add(builder.start());
    return processes.get(processes.size() - 1);
  }

  private Result finish(Process process) throws Exception {
    boolean ended = process.waitFor(10, TimeUnit.MINUTES);
    return new Result(
        ended ? process.exitValue() : -1,
        Files.readString(top.resolve(processes.indexOf(process) + ".out")));
  }

  Result run(String script) throws Exception {
    return finish(start(script));
  }

  String succeed(String script) throws Exception {
    Result result = run(script);
    assertThat(result.code()).as(result.output()).isZero();
    return result.output();
  }

  @Override
  public void close() throws IOException {
    for (Process process : processes) {
      process.descendants().forEach(ProcessHandle::destroyForcibly);
      process.destroyForcibly().onExit().join();
    }
    org.apache.commons.io.file.PathUtils.deleteDirectory(top);
  }
}
