package dev.tailrace.sink.iceberg.io;

import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.iceberg.util.ThreadPools;

/**
 * Runs work that waits for a disk, a catalog or S3 on a few threads at once. Work never waits for
 * other work of its own kind.
 */
public enum SideBySide {
  TABLES,
  FILES;

  /**
   * For Iceberg's own steps within one table. With any other, it looks for each one's end only
   * every 10 ms.
   */
  public static final ExecutorService IN_PLACE =
      new ThreadPoolExecutor(0, 1, 0, TimeUnit.SECONDS, new SynchronousQueue<>()) {
        @Override
        public void execute(Runnable task) {
          task.run();
        }
      };

  private static final int THREADS = 8;

  @SuppressWarnings("ImmutableEnumChecker")
  private final ExecutorService pool = ThreadPools.newFixedThreadPool("tailrace-iceberg", THREADS);

  public <T> void forEach(Collection<T> items, Consumer<T> work) {
    var unused =
        map(
            items,
            item -> {
              work.accept(item);
              return item;
            });
  }

  /**
   * The results, in order. The caller works too, so it gets on even if another sink holds all
   * threads. It throws only once all have ended.
   */
  public <T, R> List<R> map(Collection<T> items, Function<T, R> work) {
    Queue<Runnable> left = new ConcurrentLinkedQueue<>();
    List<CompletableFuture<R>> results =
        items.stream()
            .map(item -> CompletableFuture.supplyAsync(() -> work.apply(item), left::add))
            .toList();
    Runnable working =
        () -> {
          for (Runnable next = left.poll(); next != null; next = left.poll()) {
            next.run();
          }
        };
    for (int helper = 1; helper < Math.min(THREADS, items.size()); helper++) {
      pool.execute(working);
    }
    working.run();
    try {
      CompletableFuture.allOf(results.toArray(CompletableFuture<?>[]::new)).join();
    } catch (CompletionException e) {
      throw ExceptionUtils.asRuntimeException(requireNonNull(e.getCause()));
    }
    return results.stream().map(CompletableFuture::join).toList();
  }
}
