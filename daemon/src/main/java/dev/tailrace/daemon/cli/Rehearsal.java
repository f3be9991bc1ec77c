package dev.tailrace.daemon.cli;

import dev.tailrace.localpg.LocalPostgres;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.file.PathUtils;
import org.slf4j.LoggerFactory;

/**
 * Runs the common commands against a throwaway Postgres. The build records the classes that this
 * loads, and the launcher has the JVM share those.
 */
final class Rehearsal {
  private static final String DATABASE = "postgres";

  private Rehearsal() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Logging.start(Logging.Format.TEXT);
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          LoggerFactory.getLogger(Rehearsal.class).error("The rehearsal failed", error);
          System.exit(1);
        });
    // A rehearsal that is stuck must not hold up the build.
    CompletableFuture.delayedExecutor(2, TimeUnit.MINUTES).execute(() -> System.exit(1));
    Path folder = Files.createTempDirectory("tailrace-rehearsal-");
    try (LocalPostgres server = LocalPostgres.start("fsync = off")) {
      server.execute(
          DATABASE,
          "create table t (id bigint primary key, a int, b text, c numeric(9, 2), d float8, e bool, f uuid, g timestamptz, h date, i jsonb, j int2, k text[])",
          "alter table t alter b set storage external",
          "insert into t select i, i, 'b', i, i, true, gen_random_uuid(), now(), now(), '{}', 1, '{k}' from generate_series(1, 100000) i",
          "update t set b = repeat('b', 9000), c = null where id = 2");
      String file =
          Files.writeString(
                  folder.resolve("rehearsal.yaml"),
                  "name: rehearsal\nsource: {type: postgres, url: '%s'}\nsinks: {lake: {type: iceberg, warehouse: lake}, none: {type: discard}}\n"
                      .formatted(server.url(DATABASE)))
              .toString();
      run("run", "--once", file);
      server.execute(DATABASE, "update t set a = 0 where id < 9", "delete from t where id = 1");
      run("run", "--once", file);
      // The state folder's lock is between processes.
      Process daemon =
          new ProcessBuilder(
                  Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                  "--add-opens=java.base/java.nio=ALL-UNNAMED",
                  "-XX:TieredStopAtLevel=1",
                  "-cp",
                  System.getProperty("java.class.path"),
                  Main.class.getName(),
                  "run",
                  file)
              .inheritIO()
              .start();
      Runtime.getRuntime().addShutdownHook(new Thread(daemon::destroyForcibly));
      while (daemon.isAlive() && !Files.exists(folder.resolve(".tailrace/rehearsal/admin.json"))) {
        Thread.sleep(10);
      }

      run("status", file);
      run("drain", file);
      daemon.waitFor();
      run("verify", file);
      run("status", "--json", file);
    } finally {
      PathUtils.deleteDirectory(folder);
    }
    System.exit(0);
  }

  private static void run(String... command) {
    if (Main.commandLine().execute(command) != 0) {
      throw new IllegalStateException("tailrace " + command[0] + " failed");
    }
  }
}
