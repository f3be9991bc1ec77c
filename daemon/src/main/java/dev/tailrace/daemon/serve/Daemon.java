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
import dev.tailrace.pipeline.contract.Assignment;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Finding;
import dev.tailrace.pipeline.contract.Membership;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.runtime.copy.RemoteCopy;
import dev.tailrace.pipeline.runtime.step.SharedMemory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a config's pipeline, and a new one after each reload and each change of assignment. */
public final class Daemon implements Controls, AutoCloseable {
  /** In a run that is to end, an activity is given up after about half a minute of failures. */
  public static final int BOUNDED_TRIES = 8;

  private static final Logger LOG = LoggerFactory.getLogger(Daemon.class);
  private static final Duration RESTART_PATIENCE = Duration.ofMinutes(1);

  public enum Role {
    /** It catches up and ends. The caller has {@link Membership#reserve reserved} the pipeline. */
    ONCE,
    DAEMON,
    STANDBY
  }

  private record Reload(Config config, CompletableFuture<Status> reply) {}

  private final RemoteCopy.@Nullable Executors executors;
  private final @Nullable SharedMemory memory;
  private final boolean lasting;
  private volatile Config config;
  private volatile Assembly assembly;
  private volatile @Nullable Membership membership;
  private Assignment assignment = Assignment.ALONE;
  // Whether the pipeline has been told to stop, since it had another assignment.
  private boolean outdated;
  private volatile @Nullable RuntimeException failure;
  private @Nullable Runner runner;
  private @Nullable Reload reload;
  // The reply to the last reload.
  private volatile CompletableFuture<Status> asked = new CompletableFuture<>();
  private volatile @Nullable Command ending;

  /** The caller holds the state folder's lock. With no memory to share, it has the config's. */
  public Daemon(
      Config config,
      Role role,
      RemoteCopy.@Nullable Executors executors,
      @Nullable SharedMemory memory) {
    this.memory = memory;
    this.config = config;
    this.executors = executors;
    this.lasting = role != Role.ONCE;
    synchronized (this) {
      join(role);
      try {
        this.assembly = assemble();
      } catch (RuntimeException | LinkageError e) {
        leave();
        throw e;
      }
    }
  }

  private void join(Role role) {
    Membership joined = lasting ? config.membership().orElse(null) : null;
    membership = joined;
    assignment =
        joined == null
            ? Assignment.ALONE
            : joined.join(role == Role.STANDBY, new Assignments(joined));
  }

  private Assembly assemble() {
    return new Assembly(
        config, lasting ? Integer.MAX_VALUE : BOUNDED_TRIES, false, assignment, executors, memory);
  }

  /** Hears from one membership, for as long as that is the daemon's. */
  private final class Assignments implements Membership.Listener {
    private final Membership from;

    Assignments(Membership from) {
      this.from = from;
    }

    @Override
    public void assign(Assignment next) {
      change(next, pipeline -> pipeline.submit(new Command.Stop()));
    }

    @Override
    public void fence(Assignment next) {
      change(next, Pipeline::abandon);
    }

    private void change(Assignment next, Function<Pipeline, CompletableFuture<Status>> stop) {
      CompletableFuture<Status> stopped;
      synchronized (Daemon.this) {
        if (!from.equals(membership)) {
          return;
        }
        boolean widens = next.widens(assignment);
        assignment = next;
        if (widens) {
          if (ending == null) {
            pipeline().widen(next);
          }
          return;
        }
        outdated = true;
        stopped = stop.apply(pipeline());
      }
      var unused = stopped.exceptionally(failed -> pipeline().status()).join();
    }

    @Override
    public void fail(RuntimeException error) {
      synchronized (Daemon.this) {
        if (from.equals(membership)) {
          failure = error;
        }
      }
    }
  }

  @Override
  public Pipeline pipeline() {
    return assembly.pipeline();
  }

  @Override
  public Status status() {
    Membership present = membership;
    Status own = pipeline().status();
    Status status = (own.running() || ending != null) ? own : own.restarting();
    return present == null ? status : status.with(false, present.roster(), present.trouble());
  }

  @Override
  public boolean isLasting() {
    return lasting;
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
      runner.startMaintenance();
    }
  }

  @Override
  public synchronized CompletableFuture<Status> drain() {
    if (reload != null || outdated) {
      return CompletableFuture.failedFuture(
          new Fault.Transient("The daemon is starting its pipeline anew. Try again."));
    }
    if (assignment.standsBy()) {
      return Controls.super.drain();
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
      asked = new CompletableFuture<>();
      reload = new Reload(next, asked);
      var unused = pipeline().submit(new Command.Stop());
      return reload.reply();
    } catch (Fault e) {
      return CompletableFuture.failedFuture(refusal(String.valueOf(e.getMessage())));
    }
  }

  static Fault refusal(String why) {
    String message = "Not reloaded; the daemon goes on with the config that it had.\n" + why;
    LOG.error("{}", message);
    return new Fault.Usage(message);
  }

  /**
   * Waits a while for the end, and starts a new pipeline if one is due. Throws what ended the
   * pipeline.
   */
  public Optional<Status> await(Duration most) throws InterruptedException, ExecutionException {
    if (failure != null) {
      throw new ExecutionException(failure);
    }
    Status last;
    try {
      last = pipeline().ended().get(most.toMillis(), TimeUnit.MILLISECONDS);
    } catch (TimeoutException running) {
      return Optional.empty();
    }
    Reload due;
    synchronized (this) {
      if (ending != null || (reload == null && !outdated)) {
        return Optional.of(last);
      }
      due = reload;
    }
    if (!requireNonNull(runner).stop(RESTART_PATIENCE)) {
      throw new Fault.Fatal(
          "A sink or a copy has not stopped in time. What was committed stands; start the daemon again.");
    }
    if (due == null) {
      restart(null);
    } else {
      replace(due);
    }
    return Optional.empty();
  }

  /** With a new config, whose source may be another, it joins anew. */
  private void restart(@Nullable Config next) {
    if (next != null) {
      leave();
    }
    synchronized (this) {
      if (next != null) {
        config = next;
        join((assignment.standsBy() && !next.source().hasWorkers()) ? Role.STANDBY : Role.DAEMON);
      }
      assembly = assemble();
      outdated = false;
      if (ending != null || reload != null) {
        var unused = pipeline().submit(new Command.Stop());
      }
    }
    start();
  }

  private void leave() {
    Membership left = membership;
    membership = null;
    if (left != null) {
      left.close();
    }
  }

  /**
   * Sinks cannot be opened twice in one process, so the new config is tested while neither pipeline
   * runs.
   */
  private void replace(Reload due) {
    List<Finding> problems = newProblems(due.config());
    synchronized (this) {
      reload = null;
      outdated = true;
    }
    restart(problems.isEmpty() ? due.config() : null);
    if (problems.isEmpty()) {
      LOG.info("Reloaded {}", config.file());
      due.reply().complete(status());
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
    boolean besideAnother = standsBy();
    try {
      Inspection found = Inspection.of(next, besideAnother);
      List<Finding> problems = new ArrayList<>(found.problems());
      // Unless the source answers, its tables and the rules are untested.
      if (!problems.isEmpty() && found.tables() != null) {
        problems.removeAll(Inspection.of(config, besideAnother).problems());
      }
      return problems;
    } catch (Fault e) {
      return List.of(Finding.problem(String.valueOf(e.getMessage())));
    }
  }

  private synchronized boolean standsBy() {
    return assignment.standsBy();
  }

  /** See {@link Assembly#catchUpOnMaintenance}. */
  public void catchUpOnMaintenance(BooleanSupplier stopping) {
    assembly.catchUpOnMaintenance(stopping);
  }

  /**
   * In place of {@link #close}, in a process that goes on. Returns false while a thread is stuck,
   * and may be called again.
   */
  boolean close(Duration patience) {
    leave();
    asked.completeExceptionally(new Fault.Usage("It has stopped."));
    if (runner == null) {
      assembly.close();
    }
    return runner == null || runner.stop(patience);
  }

  @Override
  public void close() {
    if (runner == null) {
      assembly.close();
    } else {
      runner.close();
    }
    leave();
  }
}
