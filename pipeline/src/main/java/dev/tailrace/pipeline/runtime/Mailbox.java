package dev.tailrace.pipeline.runtime;

import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A queue that wakes its reader. Each user says what bounds it. */
final class Mailbox<T> {
  private final Queue<T> items = new ConcurrentLinkedQueue<>();
  private final Semaphore arrivals = new Semaphore(0);

  void add(T item) {
    items.add(item);
    wake();
  }

  void wake() {
    arrivals.release();
  }

  @Nullable T poll() {
    var unused = arrivals.tryAcquire();
    return items.poll();
  }

  void await(Duration most) throws InterruptedException {
    if (items.isEmpty()) {
      var unused = arrivals.tryAcquire(most.toNanos(), TimeUnit.NANOSECONDS);
    }
  }
}
