package dev.tailrace.daemon.run;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.pipeline.runtime.HealthLog;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.delivery.MaintenanceWorker;
import dev.tailrace.pipeline.runtime.step.Step;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.slf4j.MDC;

/** Gives each step of a pipeline a thread. */
public final class Runner implements AutoCloseable {
  private static final long SHORTEST_IDLE_NANOS = Duration.ofMillis(1).toNanos();

  // A long scan of the log and a partition reload leave room for other tables' plans.
  private static final int CATCH_UP_THREADS = 4;
  private static final Duration JOIN_PATIENCE = Duration.ofSeconds(2);

  private final Assembly assembly;
  private final Thread source;
  // Each holds its lock during a step, in which an interrupt would close its files.
  private final Map<Thread, Lock> threads = new LinkedHashMap<>();
  private final List<MaintenanceWorker> maintenanceWorkers = new ArrayList<>();
  private volatile boolean closing;

  /** Takes over the assembly. An error on any thread ends the pipeline with that error. */
  public Runner(Assembly assembly) {
    this.assembly = assembly;
    Pipeline pipeline = assembly.pipeline();
    start("pipeline", pipeline);
    source = start("source", pipeline.sourceWorker());
    for (int i = 0; i < CATCH_UP_THREADS; i++) {
      start("catch-up", pipeline.catchUpPool());
    }
    start("health", new HealthLog(pipeline::status));
    pipeline.sinkWorkers().forEach(worker -> start("sink", worker));
    for (int i = 0; i < assembly.parallelism; i++) {
      start("copy", pipeline.copyPool());
    }
  }

  /** For a run that lasts. */
  public void startMaintenance() {
    maintenanceWorkers.addAll(assembly.pipeline().maintenanceWorkers());
    maintenanceWorkers.forEach(worker -> start("maintenance", worker));
  }

  private Thread start(String name, Step step) {
    Lock stepping = new ReentrantLock();
    // In a process with several pipelines, this says whose the log lines are.
    Map<String, String> whose = requireNonNullElse(MDC.getCopyOfContextMap(), Map.of());
    Thread thread =
        new Thread(
            () -> {
              whose.forEach(MDC::put);
              run(step, stepping);
            },
            "tailrace-" + name);
    thread.setDaemon(true);
    threads.put(thread, stepping);
    thread.start();
    return thread;
  }

  /**
   * One step of work, such as the answer to a keepalive, does not make a quiet thread a busy one.
   */
  private void run(Step step, Lock stepping) {
    try {
      for (long idle = SHORTEST_IDLE_NANOS; !closing; ) {
        boolean worked;
        stepping.lock();
        try {
          worked = closing || step.step();
        } finally {
          stepping.unlock();
        }
        if (worked) {
          idle = Math.max(idle / 4, SHORTEST_IDLE_NANOS);
        } else if (!closing) {
          idle = Math.min(idle, step.longestIdle().toNanos());
          step.idle(Duration.ofNanos(idle));
          idle *= 2;
        }
      }
    } catch (InterruptedException closed) {
      // Only a stop does that.
    } catch (RuntimeException | Error e) {
      assembly.pipeline().ended().completeExceptionally(e);
    }
  }

  private static void wakeIfIdle(Thread thread, Lock stepping) {
    if (stepping.tryLock()) {
      try {
        thread.interrupt();
      } finally {
        stepping.unlock();
      }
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
    maintenanceWorkers.forEach(MaintenanceWorker::stop);
    threads.forEach(Runner::wakeIfIdle);
    // This breaks off the reads that the copy's threads may be in.
    assembly.source().close();
    long deadline = System.currentTimeMillis() + patience.toMillis();
    try {
      for (Thread thread : threads.keySet()) {
        thread.join(Math.max(1, deadline - System.currentTimeMillis()));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    boolean ended =
        threads.keySet().stream().noneMatch(Thread::isAlive)
            && assembly
                .pipeline()
                .awaitSinkCalls(Duration.ofMillis(deadline - System.currentTimeMillis()));
    if (ended) {
      assembly.close();
    } else if (!source.isAlive()) {
      // A stuck sink must not keep the slot from the next daemon.
      assembly.pipeline().closeStream();
    }
    return ended;
  }
}
