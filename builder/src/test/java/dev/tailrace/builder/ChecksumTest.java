package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.arrow.memory.ArrowBuf;
import org.junit.jupiter.api.Test;

class ChecksumTest extends Fixture {
  @Test
  void oneFlippedBitInAnyBufferChangesIt() {
    Builder builder = builder(BuilderTest.ALL_TYPES, BatchLimits.DEFAULT);
    builder.beginBefore();
    BuilderTest.allTypes(builder);
    builder.endBefore();
    BuilderTest.allTypes(builder);
    builder.endRow(Operation.UPDATE, commit(1), 0);
    BuilderTest.ALL_TYPES.columns().forEach(column -> builder.writeUnchanged());
    builder.endRow(Operation.UPDATE, commit(1), 1);
    Batch batch = own(builder.take());

    AtomicLong flips = new AtomicLong();
    Stream.concat(batch.columns().stream(), batch.before().stream())
        .forEach(
            column ->
                column.forEachBuffer(
                    (buffer, used) -> {
                      for (long bit = 0; bit < used * 8; bit++) {
                        flip(buffer, bit);
                        assertThat(batch.computeChecksum()).isNotEqualTo(batch.checksum());
                        flip(buffer, bit);
                        flips.incrementAndGet();
                      }
                    }));
    assertThat(flips).hasValue(batch.logicalBytes() * 8).hasValueGreaterThan(3000);
    batch.check();
  }

  @Test
  void anyChangeToARowsOperationCommitOrdinalOrBeforeMarkChangesIt() {
    List<Consumer<Changes>> damage =
        List.of(
            changes -> changes.operations[2] = Operation.UPDATE,
            changes -> changes.operations[0] = Operation.DELETE,
            changes -> changes.ordinals[1] ^= 1L << 40,
            changes -> changes.ends[0] ^= 2,
            changes -> changes.commits[0] = new Commit(new At(11), 10_000),
            changes -> changes.commits[0] = new Commit(new At(10), 10_001),
            changes -> changes.withBefore.flip(0));
    for (Consumer<Changes> change : damage) {
      Batch batch = own(changes());
      change.accept(batch.changes());
      assertThatThrownBy(batch::check).isInstanceOf(DamagedBatchException.class);
    }
  }

  @Test
  void theSameValuesRegroupedChangeIt() {
    List<Integer> sums =
        Stream.of(
                strings(1, "ab", "c"),
                strings(1, "a", "bc"),
                strings(2, "ab", "c"),
                strings(2, "a", "bc"),
                strings(1, "abc"),
                strings(1, "abc", ""))
            .toList();
    assertThat(sums).doesNotHaveDuplicates();
    assertThat(strings(1, "ab", "c")).isEqualTo(sums.get(0));
  }

  @Test
  void aStepThatMakesANewBatchChecksItsInputAndSealsItsOutput() {
    Batch batch = own(changes());
    Batch copy = own(batch.select(0, 1, 2).compact(allocator));
    assertThat(copy.checksum()).isEqualTo(batch.checksum());
    flip(batch.column(0).values(), 3);
    List<Runnable> steps =
        List.of(
            () -> batch.select(2).compact(allocator),
            () -> Batch.concat(List.of(copy, batch), allocator),
            () -> copy.withRows(batch));
    steps.forEach(step -> assertThatThrownBy(step::run).isInstanceOf(DamagedBatchException.class));
  }

  private int strings(int columns, String... values) {
    Builder builder =
        builder(
            new TableSchema(
                Collections.nCopies(columns, ColumnSpec.of("s", Kind.STRING)), List.of()),
            BatchLimits.DEFAULT);
    for (int i = 0; i < values.length; i++) {
      builder.writeString(values[i]);
      if ((i + 1) % columns == 0) {
        builder.endRow();
      }
    }
    return own(builder.take()).checksum();
  }

  private static void flip(ArrowBuf buffer, long bit) {
    buffer.setByte(bit / 8, buffer.getByte(bit / 8) ^ 1 << (int) (bit % 8));
  }
}
