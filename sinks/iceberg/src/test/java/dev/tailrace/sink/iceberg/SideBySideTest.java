package dev.tailrace.sink.iceberg;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.sink.iceberg.io.SideBySide;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SideBySideTest {
  @Test
  void workGoesOnWhileOtherWorkHoldsAllThreads() throws Exception {
    CompletableFuture<Void> release = new CompletableFuture<>();
    CountDownLatch hanging = new CountDownLatch(16);
    List<Thread> others =
        Stream.generate(
                () ->
                    new Thread(
                        () ->
                            SideBySide.FILES.forEach(
                                List.of(1, 2),
                                item -> {
                                  hanging.countDown();
                                  release.join();
                                })))
            .limit(8)
            .toList();
    others.forEach(Thread::start);
    try {
      assertThat(hanging.await(1, TimeUnit.MINUTES)).isTrue();
      assertThat(
              CompletableFuture.supplyAsync(
                      () -> SideBySide.FILES.map(List.of(1, 2, 3), item -> -item),
                      task -> new Thread(task).start())
                  .get(1, TimeUnit.MINUTES))
          .containsExactly(-1, -2, -3);
    } finally {
      release.complete(null);
    }
  }
}
