package dev.tailrace.pipeline.runtime.delivery;

import dev.tailrace.pipeline.contract.Maintenance;
import dev.tailrace.pipeline.runtime.step.Step;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * Runs one sink's {@link Maintenance}, and has a mirror copied again if that finds it changed by
 * others.
 */
public final class MaintenanceWorker implements Step {
  // A compaction's buffers are on the heap, which all pipelines of a process share.
  private static final Semaphore TURNS = new Semaphore(2);
  // Those that have the turns may hang.
  private static final long PATIENCE_NANOS = Duration.ofMinutes(5).toNanos();

  private final Maintenance maintenance;
  private final Windows orders;
  private volatile boolean stopping;
  private @Nullable Long waitingSince;

  MaintenanceWorker(Maintenance maintenance, Windows orders) {
    this.maintenance = maintenance;
    this.orders = orders;
  }

  @Override
  public boolean step() {
    boolean hasTurn = TURNS.tryAcquire();
    if (!hasTurn) {
      waitingSince = waitingSince == null ? System.nanoTime() : waitingSince;
      if (System.nanoTime() - waitingSince < PATIENCE_NANOS) {
        return false;
      }
    }
    waitingSince = null;
    try {
      return maintenance.step(
          () -> stopping, (table, how) -> orders.send(new SinkOrder.Altered(table, how)));
    } finally {
      TURNS.release(hasTurn ? 1 : 0);
    }
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    Thread.sleep(most.toMillis());
  }

  @Override
  public Duration longestIdle() {
    return Duration.ofSeconds(2);
  }

  /** Any thread may call this. The work in hand is given up. */
  public void stop() {
    stopping = true;
  }
}
