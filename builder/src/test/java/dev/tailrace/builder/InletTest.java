package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class InletTest extends Fixture {
  private static final TableId OTHER = new TableId("public", "other");
  private final Inlet inlet =
      own(new Inlet(BatchLimits.DEFAULT, BatchPool.none(allocator), received::add));

  private void insert(TableId table, long id) {
    RowWriter writer = inlet.writer(table, Part.STREAM, SCHEMA);
    cells(writer, id, "x");
    writer.endRow(Operation.INSERT, commit(id), 0);
  }

  @Test
  void givesOneWriterForEachTableAndPart() {
    RowWriter writer = inlet.writer(TABLE, Part.STREAM, SCHEMA);
    assertThat(inlet.writer(TABLE, Part.STREAM, SCHEMA)).isSameAs(writer);
    assertThat(inlet.writer(TABLE, new Part(0), SCHEMA)).isNotSameAs(writer);
    assertThat(inlet.writer(OTHER, Part.STREAM, SCHEMA)).isNotSameAs(writer);
  }

  @Test
  void aTransactionsEndSendsNothingUntilACommitIsDueAndThenEverythingAndOneBarrier() {
    insert(TABLE, 1);
    inlet.endTransaction(new At(1));
    inlet.requestBarrier();
    insert(OTHER, 2);
    assertThat(received).isEmpty();
    inlet.endTransaction(new At(2));
    inlet.endTransaction(new At(3));
    assertThat(received).extracting(Batch::rows).containsExactly(1, 1, 0);
    assertThat(received.get(2).signal()).isEqualTo(new Signal.Barrier());
    assertThat(received.get(2).origin().position()).isEqualTo(new At(2));
  }

  @Test
  void aBarrierForATargetComesAtTheFirstMarkThatCoversIt() {
    inlet.requestBarrierAt(new At(5));
    LongStream.of(4, 6, 7).forEach(n -> inlet.endTransaction(new At(n)));
    assertThat(received).extracting(batch -> batch.origin().position()).containsExactly(new At(6));
  }

  @Test
  void controlBatchesHaveNoRowsAndKeepTheirPlace() {
    insert(TABLE, 1);
    inlet.signal(TABLE, new Signal.Truncate(commit(2), 0), new At(2));
    insert(TABLE, 3);
    inlet.signal(TABLE, new Signal.NewShape("a column was added"), new At(4));
    assertThat(received).extracting(Batch::rows).containsExactly(1, 0, 1, 0);
    assertThat(received)
        .extracting(batch -> batch.origin().sequence())
        .containsExactly(0L, 1L, 2L, 3L);
    assertThat(received.get(1).signal()).isInstanceOf(Signal.Truncate.class);
  }

  @Test
  void anAbandonedTableLosesItsHalfWrittenRowAndOthersGoOn() {
    insert(OTHER, 1);
    inlet.writer(TABLE, Part.STREAM, SCHEMA).writeLong(2);
    inlet.abandon(TABLE);
    inlet.flush();
    assertThat(received).extracting(Batch::table).containsExactly(OTHER);
  }
}
