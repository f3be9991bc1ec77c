package dev.tailrace.daemon.serve;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tailrace.daemon.admin.AdminServer;
import dev.tailrace.daemon.admin.FolderControls;
import dev.tailrace.daemon.admin.FolderStatus;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.config.Serving;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.step.SharedMemory;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.commons.lang3.concurrent.BasicThreadFactory;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the pipelines of a folder in one process, with one memory budget, one admin API and one
 * address for metrics.
 */
public final class FolderDaemon implements FolderControls, AutoCloseable {
  /** The keys under which a thread's log context has the name of its pipeline, and its file. */
  public static final String PIPELINE = "pipeline";

  public static final String FILE = "file";

  private static final Logger LOG = LoggerFactory.getLogger(FolderDaemon.class);

  private static final Duration STOP_PATIENCE = Duration.ofMinutes(1);

  final SharedMemory memory;
  private final Folder folder;
  private final boolean lasting;
  private final AdminServer admin;
  private final Map<Path, Hosted> hosted = new ConcurrentSkipListMap<>();
  // Reloads and the end take their turns there.
  private final ExecutorService changes =
      Executors.newSingleThreadExecutor(
          BasicThreadFactory.builder().namingPattern("tailrace-folder").daemon(true).build());
  private final CompletableFuture<FolderStatus> ended = new CompletableFuture<>();
  private volatile boolean ending;

  /**
   * Starts all that it can. The caller holds the lock of any state folder that it gives.
   *
   * @param lasting false to have each catch up and end
   */
  public FolderDaemon(Folder folder, @Nullable Path stateDir, boolean lasting) throws IOException {
    List<Folder.Entry> entries = folder.entries();
    List<Config> configs = Folder.configs(entries);
    if (configs.isEmpty()) {
      throw new Fault.Usage(entries.stream().map(Folder.Entry::error).collect(joining("\n")));
    }
    this.folder = folder;
    this.lasting = lasting;
    this.memory =
        new SharedMemory(
            configs.stream().mapToLong(Config::memory).max().orElseThrow(), configs.size());
    this.admin =
        new AdminServer(
            this,
            new Serving(
                first(configs, "admin", Serving::admin),
                first(configs, "metrics", Serving::metrics)),
            stateDir);
    entries.forEach(this::start);
    if (!lasting) {
      var unused = end(any -> {});
    }
  }

  /** The process serves as the first file says that has the key. */
  private static <T> T first(List<Config> configs, String key, Function<Serving, T> part) {
    List<Config> given =
        configs.stream()
            .filter(config -> !part.apply(config.serving()).equals(part.apply(Serving.DEFAULT)))
            .toList();
    T chosen = part.apply(given.isEmpty() ? Serving.DEFAULT : given.get(0).serving());
    given.stream()
        .filter(config -> !part.apply(config.serving()).equals(chosen))
        .forEach(
            config ->
                LOG.warn(
                    "{}: its '{}' is not used, since the process has only one: that of {}.",
                    config.file(),
                    key,
                    given.get(0).file()));
    return chosen;
  }

  boolean isLasting() {
    return lasting;
  }

  AdminServer admin() {
    return admin;
  }

  private Hosted start(Folder.Entry entry) {
    Hosted pipeline = new Hosted(entry, this);
    hosted.put(entry.file(), pipeline);
    pipeline.start();
    return pipeline;
  }

  @Override
  public FolderStatus status() {
    return FolderStatus.of(!ended.isDone(), hosted.values().stream().map(Hosted::status).toList());
  }

  /** Whether a sink of any pipeline writes to standard output. */
  public boolean prints() {
    return configs(any -> true).stream().anyMatch(Config::prints);
  }

  private List<Config> configs(Predicate<Hosted> chosen) {
    return Folder.configs(hosted.values().stream().filter(chosen).map(Hosted::entry).toList());
  }

  /** Completes after a drain or a stop; in a run that is not lasting, by itself. */
  public CompletableFuture<FolderStatus> ended() {
    return ended;
  }

  @Override
  public CompletableFuture<FolderStatus> drain() {
    return end(Hosted::drain);
  }

  public void stop() {
    ending = true;
    // At once, and again for any that a reload has started meanwhile.
    hosted.values().forEach(Hosted::stop);
    var unused = end(Hosted::stop);
  }

  private CompletableFuture<FolderStatus> end(Consumer<Hosted> asking) {
    ending = true;
    changes.execute(
        () -> {
          hosted
              .values()
              .forEach(pipeline -> pipeline.tried.thenRun(() -> asking.accept(pipeline)).join());
          var unused =
              CompletableFuture.allOf(
                      hosted.values().stream()
                          .map(pipeline -> pipeline.ended)
                          .toArray(CompletableFuture<?>[]::new))
                  .thenRun(() -> ended.complete(FolderStatus.of(false, status().pipelines())));
        });
    return ended;
  }

  @Override
  public CompletableFuture<Reloaded> reload(@Nullable String file) {
    return CompletableFuture.supplyAsync(
        () -> {
          if (ending) {
            throw new Fault.Usage(
                lasting
                    ? "The daemon is about to end."
                    : "Only a daemon can be reloaded, and this run ends by itself.");
          }
          Reloaded result = new Reloaded(Reloaded.VERSION, new ArrayList<>(), new ArrayList<>());
          List<Path> files = folder.files();
          Predicate<Path> chosen =
              path -> file == null || path.getFileName().toString().equals(file);
          // First, since another file may have taken over the name.
          for (Path path :
              hosted.keySet().stream()
                  .filter(chosen)
                  .filter(path -> !files.contains(path))
                  .toList()) {
            String name = requireNonNull(hosted.get(path)).entry().name();
            if (remove(path, result)) {
              result.done().add("Stopped " + name + ", whose file is gone.");
            }
          }
          memory.shareAmong(files.size());
          files.stream().filter(chosen).forEach(path -> apply(path, file != null, result));
          configs(any -> true).stream().mapToLong(Config::memory).max().ifPresent(memory::resize);
          result.done().forEach(LOG::info);
          return result;
        },
        changes);
  }

  /** Returns false for one that is stuck, which must not hold up the others. */
  private boolean remove(Path file, Reloaded result) {
    Hosted pipeline = requireNonNull(hosted.get(file));
    pipeline.stop();
    pipeline
        .ended
        .copy()
        .completeOnTimeout(null, STOP_PATIENCE.toMillis(), TimeUnit.MILLISECONDS)
        .join();
    if (!pipeline.ended.isDone()) {
      result.errors().add(pipeline.entry().name() + " has not stopped yet. Reload again later.");
      return false;
    }
    hosted.remove(file);
    return true;
  }

  private void apply(Path file, boolean asked, Reloaded result) {
    Hosted old = hosted.get(file);
    Folder.Entry next = folder.read(file).beside(configs(other -> !other.equals(old)));
    if (old != null && old.isRunning()) {
      Config before = requireNonNull(old.entry().config());
      Config after = next.config();
      if (after != null
          && !asked
          && requireNonNull(next.read()).isSame(requireNonNull(old.entry().read()))) {
        old.unchanged();
        return;
      }
      if (after == null
          || (after.name().equals(before.name()) && after.stateDir().equals(before.stateDir()))) {
        old.reload(next)
            .ifPresentOrElse(
                why -> result.errors().add(before.name() + ": " + why),
                () -> result.done().add("Reloaded " + before.name() + "."));
        return;
      }
    }
    if (old != null && !remove(file, result)) {
      return;
    }
    Hosted started = start(next);
    started.tried.join();
    Optional.ofNullable(started.failure())
        .ifPresentOrElse(
            result.errors()::add, () -> result.done().add("Started " + next.name() + "."));
  }

  @Override
  public void close() throws IOException {
    admin.close();
  }
}
