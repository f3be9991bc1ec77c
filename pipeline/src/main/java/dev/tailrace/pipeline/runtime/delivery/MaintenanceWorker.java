package dev.tailrace.pipeline.runtime.delivery;

import dev.tailrace.pipeline.contract.Maintenance;
import dev.tailrace.pipeline.runtime.step.Step;
import java.time.Duration;

/**
 * Runs one sink's {@link Maintenance}, and has a mirror copied again if that finds it changed by
 * others.
 */
public final class MaintenanceWorker implements Step {
  private final Maintenance maintenance;
  private final Windows orders;
  private volatile boolean stopping;

  MaintenanceWorker(Maintenance maintenance, Windows orders) {
    this.maintenance = maintenance;
    this.orders = orders;
  }

  @Override
  public boolean step() {
    return maintenance.step(
        () -> stopping, (table, how) -> orders.send(new SinkOrder.Altered(table, how)));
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
