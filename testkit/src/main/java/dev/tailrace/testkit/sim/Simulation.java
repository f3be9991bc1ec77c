package dev.tailrace.testkit.sim;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Intake;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.runtime.Budget;
import dev.tailrace.pipeline.runtime.Command;
import dev.tailrace.pipeline.runtime.Destination;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Settings;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.Step;
import dev.tailrace.pipeline.state.Progress;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.testkit.RandomTable;
import dev.tailrace.testkit.Tick;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One seeded run. The parts of the runtime take steps in random order among writes, faults and
 * crashes; then the faults stop, and the pipeline must catch up. Every commit is checked when it is
 * made.
 *
 * <p>A quarter of the seeds also have events that rightly cost a new copy. In the others, every
 * acknowledgement is checked against what the sinks have stored.
 */
public final class Simulation {
  private static final int STEPS = 4000;
  private static final int STEPS_TO_CATCH_UP = 200_000;

  /** What a run went through. */
  public record Tally(int crashes, int commits, int copies, int bridged, int stalls) {}

  private final Chaos chaos;
  private final Random random;
  private final Database database;
  private final Map<String, ModelSink> sinks = new TreeMap<>();
  private final boolean disruptive;
  private Budget budget;
  private Pipeline pipeline;
  private long now;
  private int crashes;
  private int stalls;
  private long frozenUntil;

  private Simulation(long seed) {
    chaos = new Chaos(seed);
    random = chaos.random;
    disruptive = seed % 4 == 0;
    database = new Database(random);
    for (int i = random.nextInt(3); i >= 0; i--) {
      sinks.put(
          "sink" + i,
          new ModelSink(database, chaos, random.nextBoolean() ? Mode.MIRROR : Mode.CHANGELOG));
    }
    start();
  }

  /** Throws an {@link AssertionError} that names the seed if a promise is broken. */
  public static Tally run(long seed) {
    try {
      return new Simulation(seed).run();
    } catch (RuntimeException | AssertionError e) {
      throw new AssertionError("seed " + seed + ": " + e.getMessage(), e);
    }
  }

  private Tally run() {
    for (int i = 0; i < STEPS; i++) {
      try {
        if (random.nextInt(12) == 0) {
          happen();
        }
        step();
      } catch (Chaos.Crash crash) {
        restart();
      }
    }
    chaos.stop();
    catchUp();
    return new Tally(
        crashes,
        sinks.values().stream().mapToInt(sink -> sink.commits).sum(),
        sinks.values().stream().mapToInt(sink -> sink.copies).sum(),
        sinks.values().stream().mapToInt(sink -> sink.bridged).sum(),
        stalls);
  }

  private void happen() {
    int dice = random.nextInt(200);
    if (dice < 3) {
      throw new Chaos.Crash();
    } else if (dice < 5) {
      command(Command.Verb.PAUSE, database.anyTable().toString());
    } else if (dice < 10) {
      command(Command.Verb.RESUME, "*");
    } else if (dice < 11 && database.current().size() < 4) {
      database.addTable();
    } else if (dice < 12) {
      frozenUntil = now + random.nextInt(20_000);
    } else if (dice < 19 && disruptive) {
      disrupt();
    } else {
      database.transact();
    }
  }

  private void disrupt() {
    switch (random.nextInt(6)) {
      case 0, 1 -> database.rewriteTable();
      case 2, 3 -> {
        var unused = resync(database.anyTable(), chaos.oneIn(2) ? "sink0" : null);
      }
      case 4 -> {
        database.confirmed = random.nextBoolean() ? -1 : database.now();
        throw new Chaos.Crash();
      }
      default -> {
        requireNonNull(sinks.get("sink0")).rollBack(database.anyTable());
        throw new Chaos.Crash();
      }
    }
  }

  private CompletableFuture<Status> resync(TableId table, @Nullable String sink) {
    database.resynced.add(table);
    return pipeline.submit(
        new Command.OnTables(Command.Verb.RESYNC, List.of(table.toString()), sink, List.of()));
  }

  /** Nobody waits for the answer, which may be a refusal or be lost in a crash. */
  private void command(Command.Verb verb, String table) {
    var unused =
        pipeline.submit(
            new Command.OnTables(verb, List.of(table), chaos.oneIn(2) ? "sink0" : null, List.of()));
  }

  private void step() {
    now += random.nextInt(40);
    List<Step> workers = pipeline.sinkWorkers();
    int dice = random.nextInt(14);
    Step next =
        dice < 5
            ? pipeline
            : dice < 6 ? pipeline.crew() : workers.get(random.nextInt(workers.size()));
    if (now >= frozenUntil || !next.equals(workers.get(1))) {
      next.step();
    } else if (String.valueOf(pipeline.status().sinkErrors().get("sink0")).contains("slow")) {
      stalls++;
    }
  }

  private void catchUp() {
    // Without faults, whatever was on its way arrives and the sinks come back.
    for (int i = 0; i < STEPS; i++) {
      step();
    }
    runUntil(
        pipeline.submit(new Command.OnTables(Command.Verb.RESUME, List.of("*"), null, List.of())));
    for (int i = 0; i < STEPS / 4; i++) {
      step();
    }
    for (Status.Table table : pipeline.status().tables()) {
      if (table.state() == TableState.PAUSED) {
        assertThat(disruptive).as("%s", table).isTrue();
        assertThat(table.reason()).contains("has a gap");
        runUntil(
            resync(
                new TableId("public", table.table().substring("public.".length())), table.sink()));
      }
    }
    database.transact();
    CompletableFuture<Status> drained = pipeline.submit(new Command.Drain());
    runUntil(drained);
    assertThat(drained.join().anyPaused()).isFalse();
    assertThat(database.confirmed).as("the slot").isGreaterThanOrEqualTo(0);
    for (ModelSink sink : sinks.values()) {
      database
          .current()
          .forEach(
              (id, truth) ->
                  assertThat(sink.contents(id))
                      .as("%s at the end", id)
                      .isEqualTo(RandomTable.sorted(truth.rows())));
    }
    pipeline.close();
    budget.close();
  }

  private void runUntil(CompletableFuture<?> done) {
    for (int i = 0; i < STEPS_TO_CATCH_UP && !done.isDone(); i++) {
      step();
    }
    assertThat(done).as("catching up, at %s", pipeline.status()).isCompleted();
  }

  private void restart() {
    crashes++;
    pipeline.close();
    budget.close();
    start();
  }

  private void start() {
    budget = new Budget(random.nextBoolean() ? 64 << 10 : 16 << 20);
    Settings settings =
        new Settings("sim", new BatchLimits(1 + random.nextInt(10), 0), Integer.MAX_VALUE);

    Source source =
        new ModelSource(
            database, chaos, disruptive ? 30 : Long.MAX_VALUE, this::checkAcknowledgement);
    pipeline =
        new Pipeline(
            settings,
            source,
            new Planner(Rules.NONE, lineage -> {}),
            sinks.entrySet().stream()
                .map(
                    sink ->
                        new Destination(
                            sink.getKey(),
                            sink.getValue(),
                            sink.getValue().mode,
                            Intake.ROWS,
                            TableSelection.ALL,
                            Duration.ofMillis(100 + random.nextInt(2000))))
                .toList(),
            budget,
            () -> now);
  }

  /**
   * What each sink has stored must reach the acknowledged position, unless it says that it let go.
   */
  private void checkAcknowledgement(long tick) {
    if (disruptive) {
      return;
    }
    sinks.forEach(
        (name, sink) -> {
          List<Progress.Entry> entries =
              sink.progress == null ? List.of() : Progress.decode(sink.progress).tables();
          for (Progress.Entry entry : entries) {
            ModelSink.Table table = sink.tables.get(entry.table());
            if (entry.holdsLog() && table != null) {
              long stored =
                  Math.max(
                      Tick.of(table.stamp()).number(),
                      Tick.parse(requireNonNull(entry.complete())).number());
              assertThat(stored)
                  .as("%s in %s, when %d was acknowledged", entry.table(), name, tick)
                  .isGreaterThanOrEqualTo(tick);
            }
          }
        });
  }
}
