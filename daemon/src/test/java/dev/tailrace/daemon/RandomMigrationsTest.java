package dev.tailrace.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded random DML and DDL, while the daemon is stopped, runs and is killed. The seeds of a group
 * share one pipeline.
 */
class RandomMigrationsTest extends EverySinkTest {
  private static final long FIRST = Long.getLong("tailrace.seed", 0);
  private static final int SEEDS = Integer.getInteger("tailrace.migrations", 8);
  private static final int GROUP = 50;

  static LongStream groups() {
    return LongStream.iterate(FIRST, seed -> seed < FIRST + SEEDS, seed -> seed + GROUP);
  }

  @ParameterizedTest
  @MethodSource("groups")
  void everyMirrorAlwaysEqualsItsTable(long first) throws Exception {
    try (Connection session = db.connect()) {
      List<RandomMigrations> seeds = new ArrayList<>();
      for (long seed = first; seed < Math.min(first + GROUP, FIRST + SEEDS); seed++) {
        seeds.add(new RandomMigrations(seed, session));
      }
      rig.sync();
      for (int round = 0; round < 4; round++) {
        if (round == 2) {
          rig.start();
          rig.awaitSync();
        }
        for (int steps = round == 2 ? 3 : 1; steps > 0; steps--) {
          for (RandomMigrations seed : seeds) {
            seed.step();
          }
          Thread.sleep(round == 2 ? 700 : 0);
        }
        rig.stop();
        rig.sync();
        sinks.assertAgree();
      }
    }
    rig.assertVerified();
    if (SEEDS >= 12) {
      assertThat(rig.cli("status").out())
          .as("a copy would hide any fault of an evolution")
          .contains("done in place");
    }
  }
}
