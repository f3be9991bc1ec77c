package dev.tailrace.daemon.run;

import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.store.LocalFiles;
import dev.tailrace.pipeline.transform.Lineage;
import dev.tailrace.pipeline.transform.Planner;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A copy of the lineage in the state folder, for when every sink that had it has been emptied or
 * replaced.
 */
record LineageFile(int version, Lineage lineage) {
  private static final int VERSION = 3;
  // It lacks only what may be absent.
  private static final int FIRST_VERSION = 1;

  /** A planner that starts from the file, and keeps it up to date. */
  static Planner planner(Rules rules, Path stateDir) {
    Path file = stateDir.resolve("lineage.json");
    Planner planner = new Planner(rules, lineage -> write(file, lineage));
    try {
      if (Files.exists(file)) {
        planner.restore(
            Json.read(Files.readString(file), FIRST_VERSION, VERSION, LineageFile.class).lineage());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return planner;
  }

  private static void write(Path file, Lineage lineage) {
    try {
      LocalFiles.replace(file, Json.write(new LineageFile(VERSION, lineage)));
    } catch (IOException e) {
      throw new Fault.Transient("Cannot write " + file + " (" + e.getMessage() + ").", e);
    }
  }
}
