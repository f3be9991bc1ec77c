package dev.tailrace.testkit.sim;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.pipeline.config.CopyLimits;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.config.TableSettings;
import dev.tailrace.pipeline.contract.Assignment;
import dev.tailrace.pipeline.contract.Intake;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Settings;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.runtime.delivery.Destination;
import dev.tailrace.pipeline.runtime.delivery.SinkCalls;
import dev.tailrace.pipeline.runtime.step.Budget;
import dev.tailrace.pipeline.runtime.step.Step;
import dev.tailrace.pipeline.spool.Spool;
import dev.tailrace.testkit.Tick;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One process: the real runtime over the models, stepped by its caller. */
final class ModelDaemon implements AutoCloseable {
  /** What a config file would say. */
  record Config(
      long memory,
      BatchLimits batch,
      long spoolBytes,
      Duration snapshotAge,
      Function<String, Duration> commitIntervals) {}

  final Budget budget;
  final Pipeline pipeline;
  final List<Step> workers;
  private boolean alive = true;

  ModelDaemon(
      Config config,
      ModelSource source,
      Map<String, ModelSink> sinks,
      Path stateDir,
      ModelDisk disk,
      LongSupplier clock) {
    budget = new Budget(config.memory());
    pipeline =
        new Pipeline(
            new Settings(
                "sim",
                Path.of("model.yaml"),
                null,
                config.batch(),
                Integer.MAX_VALUE,
                stateDir,
                new CopyLimits(
                    1,
                    null,
                    CopyLimits.DEFAULT.autoLimit(),
                    config.snapshotAge(),
                    CopyLimits.DEFAULT.refreshInterval()),
                null,
                false,
                Assignment.ALONE,
                null),
            source,
            source.planner,
            sinks.entrySet().stream()
                .map(
                    sink ->
                        new Destination(
                            sink.getKey(),
                            sink.getValue(),
                            sink.getValue().mode,
                            Intake.ROWS,
                            TableSelection.ALL,
                            config.commitIntervals().apply(sink.getKey()),
                            TableSettings.NONE,
                            null,
                            stateDir.resolve(sink.getKey()),
                            new SinkCalls(clock, false),
                            null))
                .toList(),
            new Spool(disk.store(budget.allocator(), () -> alive), config.spoolBytes(), Tick::of),
            budget,
            clock);
    workers = pipeline.sinkWorkers();
  }

  CompletableFuture<Status> command(Command.Verb verb, String table, @Nullable String sink) {
    return pipeline.submit(new Command.OnTables(verb, List.of(table), sink, List.of()));
  }

  /** Gives each part a turn, and says whether any had work. */
  boolean stepAll() {
    return stepAllBut(null);
  }

  boolean stepAllBut(@Nullable Step hung) {
    boolean worked = !pipeline.equals(hung) && pipeline.step();
    for (Step step :
        List.of(pipeline.sourceWorker(), pipeline.copyPool(), pipeline.catchUpPool())) {
      worked |= !step.equals(hung) && step.step();
    }
    for (Step worker : workers) {
      while (!worker.equals(hung) && worker.step()) {
        worked = true;
      }
    }
    return worked;
  }

  /** Kills it. Throws if it has lost track of any memory. */
  @Override
  public void close() {
    alive = false;
    pipeline.close();
    budget.close();
  }
}
