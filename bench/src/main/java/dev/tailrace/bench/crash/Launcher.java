package dev.tailrace.bench.crash;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import org.apache.commons.io.file.PathUtils;

/** Starts bin/tailrace with the JVM options that make hundreds of short lives cheap. */
final class Launcher {
  private final Path home;
  private final Path scratch;
  private final Path temporary;
  private final List<String> options = new ArrayList<>(List.of("-XX:TieredStopAtLevel=1"));

  Launcher(Path home, Path scratch) throws IOException {
    this.home = home;
    this.scratch = scratch;
    this.temporary = Files.createDirectory(scratch.resolve("tmp"));
    options.add("-Djava.io.tmpdir=" + temporary);
  }

  ProcessBuilder command(String... arguments) {
    ProcessBuilder builder = new ProcessBuilder(home.resolve("bin/tailrace").toString());
    builder.command().addAll(List.of(arguments));
    builder.environment().put("TAILRACE_JAVA_OPTS", String.join(" ", options));
    return builder;
  }

  /** A killed JVM leaves the native libraries that it has unpacked. */
  void sweep() throws IOException {
    PathUtils.cleanDirectory(temporary);
  }

  /** Has the JVM archive the classes that a short run on this site loads, for all later starts. */
  void archiveClasses(Site site) throws IOException, InterruptedException {
    Path archive = scratch.resolve("classes.jsa");
    options.add("@" + Files.writeString(scratch.resolve("classpath"), "-cp \"" + jars() + '"'));
    options.add("-XX:ArchiveClassesAtExit=" + archive);
    try (Daemon daemon = new Daemon(site, this, scratch.resolve("archiving.log"))) {
      daemon.awaitCaughtUp(Target.ALL);
      daemon.awaitCaughtUp(Target.ALL);
      daemon.drain();
    }
    options.set(options.size() - 1, "-XX:SharedArchiveFile=" + archive);
  }

  /** The daemon's class path with each folder packed, since the JVM archives only from jars. */
  private String jars() throws IOException {
    Path target = home.resolve("daemon/target");
    String classPath =
        target.resolve("classes")
            + File.pathSeparator
            + Files.readString(target.resolve("classpath"));
    List<String> jars = new ArrayList<>();
    for (String entry : Pattern.compile(File.pathSeparator).splitAsStream(classPath).toList()) {
      jars.add(Files.isDirectory(Path.of(entry)) ? pack(entry, jars.size() + ".jar") : entry);
    }
    return String.join(File.pathSeparator, jars);
  }

  private String pack(String folder, String name) throws IOException {
    String jar = scratch.resolve(name).toString();
    ToolProvider tool = ToolProvider.findFirst("jar").orElseThrow();
    if (tool.run(System.out, System.err, "cf", jar, "-C", folder, ".") != 0) {
      throw new IOException("Cannot pack " + folder);
    }
    return jar;
  }
}
