package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Position;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** When the source's log had which length, so that a lag can be given as a time. */
final class LogTimes {
  // Samples are thinned as they age, so that a lag is short by at most this part of itself. That
  // leaves a few hundred in a year.
  private static final int PRECISION = 20;

  private record Sample(Position end, long atMillis) {}

  private final List<Sample> samples = new ArrayList<>();

  void saw(Position end, long now) {
    if (!samples.isEmpty()) {
      Position last = samples.get(samples.size() - 1).end();
      if (!end.covers(last)) {
        samples.clear();
      } else if (last.covers(end)) {
        return;
      }
    }
    for (int i = samples.size() - 2; i > 0; i--) {
      long next = samples.get(i + 1).atMillis();
      if ((next - samples.get(i - 1).atMillis()) * PRECISION < now - next) {
        samples.remove(i);
      }
    }
    samples.add(new Sample(end, now));
  }

  /**
   * For how long the log is known to have had something after a position; null if it was never
   * looked at.
   */
  @Nullable Long secondsBehind(Position complete, long now) {
    if (samples.isEmpty()) {
      return null;
    }
    int low = 0;
    for (int high = samples.size(); low < high; ) {
      int middle = (low + high) >>> 1;
      if (complete.covers(samples.get(middle).end())) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low == samples.size() ? 0 : (now - samples.get(low).atMillis()) / 1000;
  }
}
