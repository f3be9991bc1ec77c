package dev.tailrace.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class SimulationTest {
  @Test
  void everyCommitIsAStateOfTheSourceAndThePipelineCatchesUp() {
    long first = Long.getLong("tailrace.seed", 0);
    int seeds = Integer.getInteger("tailrace.seeds", 300);
    List<Simulation.Tally> runs =
        LongStream.range(first, first + seeds).mapToObj(Simulation::run).toList();

    assertThat(runs.stream().mapToInt(Simulation.Tally::crashes).sum())
        .isGreaterThanOrEqualTo(seeds);
    assertThat(runs.stream().mapToInt(run -> run.commits() - run.copies()).sum())
        .isGreaterThanOrEqualTo(seeds * 10);
    assertThat(runs.stream().mapToInt(Simulation.Tally::bridged).sum())
        .isGreaterThanOrEqualTo(seeds / 30);
    assertThat(runs.stream().filter(run -> run.stalls() > 0).count())
        .isGreaterThanOrEqualTo(seeds / 100);
  }

  @Test
  void aSeedReplays() {
    assertThat(Simulation.run(8)).isEqualTo(Simulation.run(8));
  }
}
