package dev.tailrace.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Mode;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The progress record has an entry for each table. */
class ProgressPaceTest {
  private static final TableId TABLE = new TableId("public", "t0");
  private long now;

  @ParameterizedTest
  @CsvSource({"2, 40, 100", "200, 5, 15"})
  void withManyTablesItIsStoredLessOftenAndStillReleasesTheLog(
      int tables, int least, int most, @TempDir Path stateDir) {
    Chaos chaos = new Chaos(1);
    chaos.stop();
    Database database = new Database(chaos.random);
    while (database.current().size() < tables) {
      database.addTable();
    }
    try (BufferAllocator allocator = new RootAllocator()) {
      ModelSink sink = new ModelSink(new Checker(database, chaos), chaos, Mode.MIRROR, allocator);
      try (ModelDaemon daemon =
          new ModelDaemon(
              new ModelDaemon.Config(
                  16 << 20,
                  BatchLimits.DEFAULT,
                  0,
                  Duration.ofHours(1),
                  name -> Duration.ofMillis(20)),
              new ModelSource(database, chaos, Long.MAX_VALUE, tick -> {}),
              Map.of("sink", sink),
              stateDir,
              new ModelDisk(chaos),
              () -> now)) {
        while (sink.tables.size() < tables || database.confirmed < database.now()) {
          run(daemon, 1);
        }
        Set<String> records = new HashSet<>();
        for (int commit = 0; commit < 100; commit++) {
          database.transact(TABLE, 1);
          run(daemon, 40);
          records.add(sink.open().orElseThrow());
        }
        assertThat(records).hasSizeBetween(least, most);
        run(daemon, 1000);
        assertThat(database.confirmed).isEqualTo(database.now());
      }
    }
  }

  private void run(ModelDaemon daemon, int millis) {
    for (long end = now + millis; now < end; now += 2) {
      daemon.stepAll();
    }
  }
}
