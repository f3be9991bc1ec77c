package dev.tailrace.pipeline.state;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class HeadwayTest {
  private final Headway headway = new Headway(null);

  @Test
  void aSinkGetsAsLongToFinishACopyAsItsReadingTookAndAHungReadGetsNothing() {
    headway.copied("copy", 1, 0, false, 0);
    headway.copied("copy", 2, 0, false, 600_000);
    assertThat(headway.copied("copy", 2, 0, false, 601_000)).isFalse();
    assertThat(headway.copied("copy", 2, 0, true, 1_199_000)).isTrue();
    assertThat(headway.copied("copy", 2, 0, true, 1_201_000)).isFalse();
    assertThat(headway.movedAt()).isEqualTo(1_199_000);
  }

  @Test
  void aCopyThatKeepsFailingCountsOnlyWhereItGetsFurtherWithTheRowsThatItKept() {
    headway.lostCopies(2);
    assertThat(headway.copied("third", 1, 500, false, 1000)).isTrue();
    headway.lostCopies(3);
    assertThat(headway.copied("fourth", 1, 400, false, 2000)).isFalse();
    assertThat(headway.copied("fourth", 2, 600, false, 3000)).isTrue();
  }
}
