package dev.tailrace.daemon.serve;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import dev.tailrace.daemon.admin.Controls;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.ConfigLoader;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.daemon.run.Runner;
import dev.tailrace.daemon.setup.Inspection;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Finding;
import dev.tailrace.pipeline.runtime.Command;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a config's pipeline, and a new one after each reload. */
public final class Daemon implements Controls, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Daemon.class);
  private static final Duration RELOAD_PATIENCE = Duration.ofMinutes(1);

  private record Reload(Config config, CompletableFuture<Status> reply) {}

  private final int maxFailures;
  private final boolean lasting;
  private volatile Config config;
  private volatile Assembly assembly;
  private @Nullable Runner runner;
  private @Nullable Reload reload;
  private @Nullable Command ending;

  /**
   * The caller holds the state folder's lock.
   *
   * @param lasting false if it is to catch up and end
   */
  public Daemon(Config config, int maxFailures, boolean lasting) {
    this.config = config;
    this.maxFailures = maxFailures;
    this.lasting = lasting;
    this.assembly = new Assembly(config, maxFailures);
  }

  @Override
  public Pipeline pipeline() {
    return assembly.pipeline();
  }

  public Config config() {
    return config;
  }

  public void start() {
    if (!lasting) {
      var unused = drain();
    }
    runner = new Runner(assembly);
    if (lasting) {
      runner.startUpkeep();
    }
  }

  @Override
  public synchronized CompletableFuture<Status> drain() {
    if (reload != null) {
      return CompletableFuture.failedFuture(
          new Fault.Transient("The daemon is reloading. Try again."));
    }
    ending = requireNonNullElse(ending, new Command.Drain());
    return Controls.super.drain();
  }

  public synchronized void stop() {
    ending = new Command.Stop();
    var unused = pipeline().submit(ending);
  }

  @Override
  public synchronized CompletableFuture<Status> reload() {
    if (!lasting) {
      return Controls.super.reload();
    }
    try {
      if (ending != null || reload != null) {
        throw new Fault.Usage(
            "The daemon is " + (ending == null ? "reloading already." : "about to end."));
      }
      Config next = ConfigLoader.load(config.file(), System.getenv());
      if (!next.name().equals(config.name())
          || !next.stateDir().equals(config.stateDir())
          || !next.serving().equals(config.serving())) {
        throw new Fault.Usage("A change of name, state_dir, admin or metrics needs a restart.");
      }
      reload = new Reload(next, new CompletableFuture<>());
      var unused = pipeline().submit(new Command.Stop());
      return reload.reply();
    } catch (Fault e) {
      return CompletableFuture.failedFuture(refusal(String.valueOf(e.getMessage())));
    }
  }

  private static Fault refusal(String why) {
    String message = "Not reloaded; the daemon goes on with the config that it had.\n" + why;
    LOG.error("{}", message);
    return new Fault.Usage(message);
  }

  /**
   * Waits a while for the end, and carries out a reload if one is due. Throws what ended the
   * pipeline.
   */
  public Optional<Status> await(Duration most) throws InterruptedException, ExecutionException {
    Status last;
    try {
      last = pipeline().ended().get(most.toMillis(), TimeUnit.MILLISECONDS);
    } catch (TimeoutException running) {
      return Optional.empty();
    }
    Reload due;
    synchronized (this) {
      due = ending == null ? reload : null;
    }
    if (due == null) {
      return Optional.of(last);
    }
    replace(due);
    return Optional.empty();
  }

  /**
   * Sinks cannot be opened twice in one process, so the new config is tested while neither pipeline
   * runs.
   */
  private void replace(Reload due) {
    if (!requireNonNull(runner).stop(RELOAD_PATIENCE)) {
      throw new Fault.Fatal(
          "A sink or a copy has not stopped for the reload. What was committed stands; start the daemon again.");
    }
    List<Finding> problems = newProblems(due.config());
    synchronized (this) {
      config = problems.isEmpty() ? due.config() : config;
      assembly = new Assembly(config, maxFailures);
      reload = null;
      if (ending != null) {
        stop();
      }
    }
    start();
    if (problems.isEmpty()) {
      LOG.info("Reloaded {}", config.file());
      due.reply().complete(pipeline().status());
    } else {
      due.reply()
          .completeExceptionally(
              refusal(problems.stream().map(Finding::message).collect(joining("\n"))));
    }
  }

  /**
   * What is as wrong with the present config, such as a sink that is down, is no reason to keep
   * that.
   */
  private List<Finding> newProblems(Config next) {
    try {
      Inspection found = Inspection.of(next, false);
      List<Finding> problems = new ArrayList<>(found.problems());
      // Unless the source answers, its tables and the rules are untested.
      if (!problems.isEmpty() && found.tables() != null) {
        problems.removeAll(Inspection.of(config, false).problems());
      }
      return problems;
    } catch (Fault e) {
      return List.of(Finding.problem(String.valueOf(e.getMessage())));
    }
  }

  /** See {@link Assembly#catchUpOnUpkeep}. */
  public void catchUpOnUpkeep(BooleanSupplier stopping) {
    assembly.catchUpOnUpkeep(stopping);
  }

  @Override
  public void close() {
    if (runner == null) {
      assembly.close();
    } else {
      runner.close();
    }
  }
}
