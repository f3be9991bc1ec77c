package dev.tailrace.daemon.run;

import dev.tailrace.pipeline.runtime.Caretaker;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Step;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Gives each step of a pipeline a thread. */
public final class Runner implements AutoCloseable {
  private static final Duration SHORTEST_IDLE = Duration.ofMillis(1);
  private static final Duration LONGEST_IDLE = Duration.ofMillis(50);
  private static final Duration JOIN_PATIENCE = Duration.ofSeconds(2);

  private final Assembly assembly;
  private final List<Thread> threads = new ArrayList<>();
  private final List<Caretaker> caretakers = new ArrayList<>();
  private volatile boolean closing;

  /** Takes over the assembly. An error on any thread ends the pipeline with that error. */
  public Runner(Assembly assembly) {
    this.assembly = assembly;
    Pipeline pipeline = assembly.pipeline();
    start("pipeline", pipeline);
    pipeline.sinkWorkers().forEach(worker -> start("sink", worker));
    for (int i = 0; i < assembly.parallelism; i++) {
      start("copy", pipeline.crew());
    }
  }

  /** For a run that lasts. */
  public void startUpkeep() {
    caretakers.addAll(assembly.pipeline().caretakers());
    caretakers.forEach(caretaker -> start("upkeep", caretaker));
  }

  private void start(String name, Step step) {
    Thread thread = new Thread(() -> run(step), "tailrace-" + name);
    thread.setDaemon(true);
    threads.add(thread);
    thread.start();
  }

  private void run(Step step) {
    try {
      for (Duration idle = SHORTEST_IDLE; !closing; ) {
        if (step.step()) {
          idle = SHORTEST_IDLE;
        } else {
          step.idle(idle);
          idle = Collections.min(List.of(idle.multipliedBy(2), LONGEST_IDLE));
        }
      }
    } catch (InterruptedException | RuntimeException | Error e) {
      assembly.pipeline().ended().completeExceptionally(e);
    }
  }

  /** A thread that is stuck is left to the end of the process, which is as safe as a kill. */
  @Override
  public void close() {
    if (!closing) {
      var unused = stop(JOIN_PATIENCE);
    }
  }

  /**
   * In place of {@link #close}. Returns whether every thread has ended, and the assembly is closed.
   */
  public boolean stop(Duration patience) {
    closing = true;
    caretakers.forEach(Caretaker::stop);
    // This breaks off the reads that the copy's threads may be in.
    assembly.source().close();
    long deadline = System.currentTimeMillis() + patience.toMillis();
    try {
      for (Thread thread : threads) {
        thread.join(Math.max(1, deadline - System.currentTimeMillis()));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    boolean ended = threads.stream().noneMatch(Thread::isAlive);
    if (ended) {
      assembly.close();
    }
    return ended;
  }
}
