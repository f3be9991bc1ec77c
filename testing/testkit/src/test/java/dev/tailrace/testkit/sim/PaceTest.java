package dev.tailrace.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.testkit.Tick;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A pipeline with much to do and no faults, on a simulated clock. */
class PaceTest {
  private static final TableId TABLE = new TableId("public", "t0");

  private final Chaos chaos = new Chaos(1);
  private final Database database;
  @AutoClose private final BufferAllocator allocator = new RootAllocator();
  private final ModelSink sink;
  @TempDir private Path stateDir;
  private long now;

  PaceTest() {
    chaos.stop();
    database = new Database(chaos.random);
    sink = new ModelSink(new Checker(database, chaos), chaos, Mode.MIRROR, allocator);
  }

  private ModelDaemon start(Duration commitInterval) {
    return new ModelDaemon(
        new ModelDaemon.Config(
            16 << 20, BatchLimits.DEFAULT, 0, Duration.ofHours(1), name -> commitInterval),
        new ModelSource(database, chaos, Long.MAX_VALUE, tick -> {}),
        Map.of("sink", sink),
        stateDir,
        new ModelDisk(chaos),
        () -> now);
  }

  @ParameterizedTest
  @CsvSource({"1, 4000", "1000, 4"})
  void aBacklogThatIsBeingReadStaysHealthy(int transactions, int changesEach) {
    try (ModelDaemon daemon = start(Duration.ofSeconds(10))) {
      for (; now < 10_000; now += 200) {
        daemon.stepAll();
      }
      for (int i = 0; i < transactions; i++) {
        database.transact(TABLE, changesEach);
      }
      long longestLag = 0;
      for (; Tick.of(sink.tables.get(TABLE).stamp()).number() < database.now(); now += 200) {
        daemon.stepAll();
        assertThat(daemon.pipeline.status()).matches(status -> status.healthy());
        longestLag = Math.max(longestLag, daemon.pipeline.status().tables().get(0).lagSeconds());
      }
      assertThat(longestLag).isGreaterThan(180);
    }
  }

  @ParameterizedTest
  @CsvSource({"2, 40, 100", "200, 5, 15"})
  void withManyTablesProgressIsStoredLessOftenAndStillReleasesTheLog(
      int tables, int least, int most) {
    while (database.current().size() < tables) {
      database.addTable();
    }
    try (ModelDaemon daemon = start(Duration.ofMillis(20))) {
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

  private void run(ModelDaemon daemon, int millis) {
    for (long end = now + millis; now < end; now += 2) {
      daemon.stepAll();
    }
  }
}
