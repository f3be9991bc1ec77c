package dev.tailrace.pipeline.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.state.TableState;
import java.util.List;
import org.junit.jupiter.api.Test;

class ForecastTest {
  private record At(long offset) implements Position {
    @Override
    public boolean covers(Position other) {
      return offset >= ((At) other).offset;
    }

    @Override
    public Position meet(Position other) {
      return covers(other) ? other : this;
    }

    @Override
    public Position join(Position other) {
      return covers(other) ? this : other;
    }

    @Override
    public byte[] bytes() {
      return new byte[0];
    }

    @Override
    public String label() {
      return String.valueOf(offset);
    }
  }

  private static List<Status.Table> copying(long rows) {
    return List.of(
        new Status.Table(
            "t",
            "lake",
            TableState.COPYING,
            null,
            null,
            null,
            null,
            rows,
            1000L,
            null,
            null,
            null,
            null,
            null,
            null,
            null));
  }

  @Test
  void aTableIsBehindFromWhenTheLogFirstHadMoreAndAnIdleLogLeavesNoneBehind() {
    LogTimes times = new LogTimes();
    assertThat(times.secondsBehind(new At(0), 0)).isNull();
    for (int second = 0; second < 10_000; second++) {
      times.saw(new At(Math.min(second, 9000)), second * 1000L);
    }
    assertThat(times.secondsBehind(new At(9000), 10_000_000)).isZero();
    assertThat(times.secondsBehind(new At(8990), 10_000_000)).isEqualTo(1009);
    assertThat(times.secondsBehind(new At(-1), 10_000_000)).isEqualTo(10_000);
    for (int offset = 0; offset < 9000; offset += 100) {
      long truth = 10_000L - offset - 1;
      assertThat(times.secondsBehind(new At(offset), 10_000_000))
          .isBetween(truth * 95 / 100, truth);
    }
  }

  @Test
  void aResumedCopyIsJudgedByTheRowsThatItHasReadSince() {
    CopyForecast forecast = new CopyForecast();
    assertThat(forecast.secondsLeft(copying(800), 50_000)).isNull();
    assertThat(forecast.secondsLeft(copying(850), 60_000)).isEqualTo(30);
    assertThat(forecast.secondsLeft(List.of(), 70_000)).isNull();
  }
}
