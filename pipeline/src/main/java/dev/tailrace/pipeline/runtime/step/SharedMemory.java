package dev.tailrace.pipeline.runtime.step;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The memory of all pipelines in one process. Half of it is theirs in equal parts, so that none can
 * starve another. Those that are busy share the other half.
 */
public final class SharedMemory {
  // What cannot change later is sized for so many busy pipelines at most.
  private static final int USUALLY_BUSY = 4;

  private volatile long total;
  private final Set<Budget> budgets = ConcurrentHashMap.newKeySet();
  private volatile int pipelines;

  public SharedMemory(long total, int pipelines) {
    this.total = total;
    this.pipelines = pipelines;
  }

  /** When their number has changed. */
  public void shareAmong(int count) {
    pipelines = Math.max(1, count);
  }

  /** When a config has changed. */
  public void resize(long bytes) {
    total = bytes;
  }

  void add(Budget budget) {
    budgets.add(budget);
  }

  void remove(Budget budget) {
    budgets.remove(budget);
  }

  /** One pipeline's share just now. */
  long of(Budget own) {
    long least = total / 2 / pipelines;
    int busy = 1;
    for (Budget other : budgets) {
      busy += (other != own && other.used() > least / 4) ? 1 : 0;
    }
    return least + total / 2 / busy;
  }

  long usual() {
    return total / Math.min(pipelines, USUALLY_BUSY);
  }

  long equalPart() {
    return total / pipelines;
  }
}
