package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Upkeep;
import java.time.Duration;

/**
 * Runs one sink's {@link Upkeep}, and has a mirror copied again if that finds it changed by others.
 */
public final class Caretaker implements Step {
  private final Upkeep upkeep;
  private final Windows orders;
  private volatile boolean stopping;

  Caretaker(Upkeep upkeep, Windows orders) {
    this.upkeep = upkeep;
    this.orders = orders;
  }

  @Override
  public boolean step() {
    return upkeep.step(
        () -> stopping, (table, how) -> orders.send(new Order.Fail(table, new Fault.Stale(how))));
  }

  @Override
  public void idle(Duration most) throws InterruptedException {
    Thread.sleep(most.toMillis());
  }

  /** Any thread may call this. The work in hand is given up. */
  public void stop() {
    stopping = true;
  }
}
