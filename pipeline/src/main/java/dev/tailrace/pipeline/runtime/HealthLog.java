package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.runtime.step.Step;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Logs the trouble that raises no error: a wait that goes on, and a table that has stalled. It is a
 * step of its own, since any other may be the one that waits.
 */
public final class HealthLog implements Step {
  private static final Logger LOG = LoggerFactory.getLogger(HealthLog.class);
  private static final long LONG_WAIT_SECONDS = 15;
  // After a long stop, every table is stalled until the stream is open.
  private static final int STEPS_BEFORE_A_STALL = 3;
  private static final Duration PACE = Duration.ofSeconds(5);

  private final Supplier<Status> status;
  private Set<String> waits = Set.of();
  private int stalledSteps;

  public HealthLog(Supplier<Status> status) {
    this.status = status;
  }

  @Override
  public boolean step() {
    Status now = status.get();
    Set<String> latest = new HashSet<>();
    for (Status.Wait wait : now.waits()) {
      String who = wait.sink() == null ? "The source" : "Sink " + wait.sink();
      if (wait.seconds() >= LONG_WAIT_SECONDS && latest.add(who) && !waits.contains(who)) {
        LOG.warn(
            "{} is slow to answer: waiting for {}, for {} s so far.",
            who,
            wait.what(),
            wait.seconds());
      }
    }
    waits = latest;
    if (!now.anyStalled()) {
      if (stalledSteps >= STEPS_BEFORE_A_STALL && now.running()) {
        LOG.info("No table is stalled any more.");
      }
      stalledSteps = 0;
    } else if (++stalledSteps == STEPS_BEFORE_A_STALL) {
      now.stalls().forEach(LOG::warn);
    }
    return false;
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    Thread.sleep(PACE.toMillis());
  }
}
