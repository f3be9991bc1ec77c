package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.junit.jupiter.api.Test;

class BatchPoolTest extends Fixture {
  private final BatchPool pool = own(new BatchPool(allocator, 4 << 20, 1 << 20));
  private final Builder builder =
      own(new Builder(TABLE, Part.STREAM, SCHEMA, BatchLimits.NONE, pool, received::add));

  private Batch batch(int rows, String body) {
    IntStream.range(0, rows).forEach(i -> row(builder, i, body));
    return builder.take();
  }

  @Test
  void aSteadyStreamAllocatesNothingOnceThePoolIsWarm() {
    pool.prewarm(SCHEMA, 3, 1000, 20);
    long warmed = pool.freshBytes();
    assertThat(pool.idleBytes()).isEqualTo(warmed).isGreaterThan(3 * 32_000);
    Deque<Batch> inFlight = new ArrayDeque<>();
    Random random = new Random(1);
    for (int i = 0; i < 200; i++) {
      inFlight.add(batch(1 + random.nextInt(1000), "x".repeat(random.nextInt(21))));
      if (inFlight.size() == 3) {
        inFlight.peek().check();
        inFlight.remove().close();
      }
    }
    inFlight.forEach(Batch::close);
    assertThat(pool.freshBytes()).isEqualTo(warmed);
  }

  @Test
  void anOversizedBufferLeavesThePoolAndIdleMemoryIsBounded() {
    batch(1, "x".repeat(2 << 20)).close();
    assertThat(pool.idleBytes()).isLessThan(1000);
    for (int i = 0; i < 50; i++) {
      pool.prewarm(
          new TableSchema(List.of(ColumnSpec.of("n" + i, Kind.INT64)), List.of()), 1, 100_000, 0);
    }
    assertThat(pool.idleBytes()).isBetween(3L << 20, 4L << 20);
  }

  @Test
  void aLateOrRepeatedReleaseCannotFreeMemoryThatIsInUseAgain() {
    Batch first = batch(1, "first");
    ArrowBuf old = first.column(1).values();
    long address = old.memoryAddress();
    first.close();
    Batch second = own(batch(1, "second"));
    assertThat(second.column(1).values().memoryAddress()).isEqualTo(address);
    assertThatThrownBy(first::close).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(old::close).isInstanceOf(IllegalStateException.class);
    own(batch(1, "third"));
    assertThat(second.view().row(0)).containsExactly(0L, "second");
  }

  @Test
  void aRetainedSharedOrExportedBatchIsNeverRecycled() {
    Batch retained = own(batch(1, "retained").retain());
    retained.close();
    Batch shared;
    VectorSchemaRoot exported;
    try (Batch one = batch(1, "shared");
        Batch other = batch(1, "exported")) {
      shared = own(one.view().project(1).flatten(allocator));
      exported = own(ArrowData.export(other));
    }
    IntStream.range(0, 5).forEach(i -> own(batch(1, "overwritten")));
    assertThat(
            List.of(
                retained.view().valueAt(0, 1),
                shared.view().valueAt(0, 0),
                exported.getVector(1).getObject(0).toString()))
        .containsExactly("retained", "shared", "exported");
  }

  @Test
  void releasedMemoryIsPoisoned() {
    long address;
    try (Batch batch = batch(1, "secret")) {
      address = batch.column(1).values().memoryAddress();
    }
    assertThat(MemoryUtil.getByte(address)).isEqualTo(BatchPool.POISON);
  }

  @Test
  void aBatchThatIsHeldIsCompactedOnlyIfItsBuffersAreMostlyEmpty() {
    pool.prewarm(SCHEMA, 2, 10_000, 10);
    Batch full = own(batch(9000, "0123456789"));
    assertThat(own(full.hold(allocator))).isSameAs(full);
    Batch sparse = own(batch(10, "0123456789"));
    Batch held = own(sparse.hold(allocator));
    assertThat(held.checksum()).isEqualTo(sparse.checksum());
    assertThat(held.retainedBytes()).isLessThan(sparse.retainedBytes() / 100);
  }
}
