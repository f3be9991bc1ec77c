package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.contract.Fault;
import java.util.Comparator;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * The calls to one sink that have not returned, one for each thread at most. Any thread may use it,
 * and none waits here.
 */
public final class SinkCalls {
  /**
   * @param task what the sink is to do, as a verb
   * @param asksSource whether the sink is itself waiting for the source
   */
  record Call(String task, long since, boolean asksSource) {}

  private final LongSupplier clockMillis;
  private final Map<Thread, Call> open = new ConcurrentHashMap<>();

  public SinkCalls(LongSupplier clockMillis) {
    this.clockMillis = clockMillis;
  }

  void run(String task, Runnable call) {
    open.put(Thread.currentThread(), new Call(task, clockMillis.getAsLong(), false));
    try {
      call.run();
    } finally {
      open.remove(Thread.currentThread());
    }
  }

  /** For a question that the sink puts to the source, so that the sink is not blamed for it. */
  public <T> T askSource(Supplier<T> question) {
    mark(true);
    try {
      return question.get();
    } catch (Fault.Transient e) {
      throw new Fault.SourceDown(e);
    } finally {
      mark(false);
    }
  }

  private void mark(boolean asksSource) {
    open.computeIfPresent(
        Thread.currentThread(),
        (thread, call) -> new Call(call.task, clockMillis.getAsLong(), asksSource));
  }

  Optional<Call> oldest() {
    return open.values().stream().min(Comparator.comparingLong(Call::since));
  }
}
