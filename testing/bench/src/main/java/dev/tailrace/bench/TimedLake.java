package dev.tailrace.bench;

import static java.util.Objects.requireNonNull;

import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.ConfigLoader;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.daemon.run.Runner;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.LakeSink;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.verify.Report;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A daemon in this process, with one Iceberg sink, and the time that the sink takes for each
 * commit: finding rows, writing files and swapping the metadata.
 */
final class TimedLake implements AutoCloseable {
  final Path warehouse;

  private final BlockingQueue<Long> commits = new LinkedBlockingQueue<>();
  private final AtomicLong nanos = new AtomicLong();
  private final Pipeline pipeline;
  private final Runner runner;

  /** Returns once the table is copied. The keys are the sink's further ones, each after a comma. */
  TimedLake(Lab lab, String name, String table, String keys)
      throws IOException, InterruptedException {
    Path file =
        Files.writeString(
            Files.createDirectories(lab.scratch().resolve(name)).resolve("bench.yaml"),
            "name: %s\nsource: {type: postgres, url: '%s', tables: [%s]}\nsinks: {sink: {type: iceberg, warehouse: ./lake, commit_interval: 20ms%s}}\n"
                .formatted(name, lab.source().url(Lab.DATABASE), table, keys));
    Config config = ConfigLoader.load(file, Map.of());
    config.sinks().replaceAll((any, sink) -> timed(sink));
    Assembly assembly = new Assembly(config, 1);
    this.warehouse = file.resolveSibling("lake");
    this.pipeline = assembly.pipeline();
    this.runner = new Runner(assembly);
    runner.startMaintenance();
    var unused = nextCommitMillis();
  }

  private <C> Config.SinkSpec<C> timed(Config.SinkSpec<C> spec) {
    @SuppressWarnings("unchecked")
    Connector.OfSink<C> connector =
        (Connector.OfSink<C>) wrap(Connector.OfSink.class, spec.connector());
    return new Config.SinkSpec<>(
        connector,
        spec.config(),
        spec.mode(),
        spec.intake(),
        spec.tables(),
        spec.commitInterval(),
        spec.history(),
        spec.options(),
        spec.merges(),
        spec.metadata());
  }

  private Object wrap(Class<?> type, Object real) {
    return Proxy.newProxyInstance(
        type.getClassLoader(),
        new Class<?>[] {type},
        (proxy, method, arguments) -> {
          long start = System.nanoTime();
          Object result;
          try {
            result = method.invoke(real, arguments);
          } catch (InvocationTargetException e) {
            throw requireNonNull(e.getCause());
          }
          if (method.getName().matches("writer|apply|finish|commit")) {
            nanos.addAndGet(System.nanoTime() - start);
          }
          if (method.getName().equals("commit")) {
            commits.add(nanos.getAndSet(0));
          }
          return method.getName().equals("create")
              ? wrap(LakeSink.class, result)
              : method.getName().equals("writer") ? wrap(TableWriter.class, result) : result;
        });
  }

  double nextCommitMillis() throws InterruptedException {
    while (true) {
      Long taken = commits.poll(1, TimeUnit.SECONDS);
      if (taken != null) {
        return taken / 1e6;
      }
      if (pipeline.ended().isDone() || pipeline.status().anyPaused()) {
        throw new IllegalStateException(
            "the pipeline has stopped: " + pipeline.ended().getNow(pipeline.status()));
      }
    }
  }

  /** A time counts only if the mirror then equals its table. */
  void verify() {
    verify(new Command.Verify(List.of(), null, false, null, null, null));
  }

  void verify(Command.Verify rows) {
    Report report = pipeline.verify(rows).join();
    if (!report.passes()) {
      throw new IllegalStateException("the mirror differs from the source: " + report);
    }
  }

  @Override
  public void close() {
    pipeline.submit(new Command.Stop()).join();
    runner.close();
  }
}
