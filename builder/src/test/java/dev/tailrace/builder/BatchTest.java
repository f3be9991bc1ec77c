package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class BatchTest extends Fixture {
  @Test
  void carriesItsTablePartSequenceLastPositionAndCursor() {
    Builder builder = builder();
    cells(builder, 1, "a");
    builder.resumeAt("page 7");
    builder.endRow(Operation.INSERT, commit(5), 0);
    assertThat(own(builder.take()).origin())
        .isEqualTo(new Origin(TABLE, Part.STREAM, 0, new At(5), "page 7"));
  }

  @Test
  void aCellIsPresentNullOrUnchanged() {
    Column body = own(changes()).column(1);
    assertThat(IntStream.range(0, 3).mapToObj(body::isPresent)).containsExactly(true, false, false);
    assertThat(IntStream.range(0, 3).mapToObj(body::isUnchanged))
        .containsExactly(false, true, false);
  }

  @Test
  void changesAreStoredAsRuns() {
    Builder builder = builder();
    for (int i = 0; i < 1000; i++) {
      cells(builder, i, "x");
      builder.endRow(i < 900 ? Operation.INSERT : Operation.DELETE, commit(i / 500), i % 500);
    }
    Changes changes = own(builder.take()).changes();
    assertThat(changes.runs()).isEqualTo(3);
    assertThat(changes.commit(499)).isEqualTo(commit(0));
    assertThat(changes.commit(500)).isEqualTo(commit(1));
    assertThat(changes.ordinal(950)).isEqualTo(450);
    assertThat(changes.count(Operation.DELETE)).isEqualTo(100);
  }

  @Test
  void theBeforeImageGivesTheOldKey() {
    Batch batch = own(changes());
    assertThat(batch.oldKeyColumns(1).get(0).getLong(1)).isEqualTo(2);
    assertThat(batch.oldKeyColumns(2).get(0).getLong(2)).isEqualTo(4);
  }

  @Test
  void aBatchFromACopyHasNoOperationsAndMeansInserts() {
    Builder builder = builder();
    row(builder, 1, "a");
    Batch batch = own(builder.take());
    assertThat(batch.changes()).isNull();
    assertThat(batch.before()).isEmpty();
    assertThat(batch.operation(0)).isEqualTo(Operation.INSERT);
  }

  @Test
  void fieldMetadataGivesTheLogicalAndTheNativeType() {
    TableSchema schema =
        new TableSchema(
            List.of(
                new ColumnSpec("doc", DataType.of(Kind.STRING), "json", NativeType.of("jsonb"))),
            List.of());
    assertThat(
            own(builder(schema, BatchLimits.DEFAULT).take())
                .column(0)
                .vector()
                .getField()
                .getMetadata())
        .isEqualTo(
            Map.of(
                "tailrace.logical",
                "json",
                "tailrace.native",
                "jsonb",
                "tailrace.native.engine",
                "postgres"));
  }

  @Test
  void withRowsSwapsTheColumnsAndKeepsTheRest() {
    Builder original = builder();
    cells(original, 1, "secret");
    original.endRow(Operation.UPDATE, commit(3), 4);
    Batch batch = own(original.take());
    Builder masked = builder();
    row(masked, 1, "***");
    Batch swapped;
    try (Batch columns = masked.take()) {
      swapped = own(batch.withRows(columns));
    }
    assertThat(describe(swapped)).containsExactly("UPDATE 3/4 1|***");
    assertThat(swapped.origin()).isEqualTo(batch.origin());
    assertThat(swapped.checksum())
        .isEqualTo(swapped.computeChecksum())
        .isNotEqualTo(batch.checksum());
    assertThatThrownBy(() -> batch.withRows(own(changes()))).hasMessageContaining("row for row");
  }

  @Test
  void theLastReleaseFreesTheMemoryAndAnyLaterUseFails() {
    Batch batch = changes().retain();
    Column column = batch.column(0);
    BatchView view = batch.select(0);
    batch.close();
    assertThat(column.getLong(0)).isEqualTo(1);
    batch.close();
    assertThat(allocator.getAllocatedMemory()).isZero();
    List<Runnable> uses =
        List.of(
            batch::close,
            batch::retain,
            batch::columns,
            batch::check,
            column::vector,
            () -> column.getLong(0),
            () -> column.isPresent(0),
            () -> view.compact(allocator));
    uses.forEach(use -> assertThatThrownBy(use::run).isInstanceOf(IllegalStateException.class));
  }

  @Test
  void viewsShareMemoryAndCompactKeepsWhatBelongsToEachRow() {
    Batch batch = own(changes());
    long allocated = allocator.getAllocatedMemory();
    BatchView view = batch.slice(1, 3).select(1, 0);
    assertThat(allocator.getAllocatedMemory()).isEqualTo(allocated);
    assertThat(view.rows()).isEqualTo(2);
    assertThat(describe(own(view.compact(allocator))))
        .containsExactly("DELETE 20/7 4|null", "UPDATE 10/1 3|unchanged was 2|null");
    assertThat(own(batch.select().compact(allocator)).schema()).isEqualTo(SCHEMA);
    assertThatThrownBy(() -> batch.select(3)).isInstanceOf(IndexOutOfBoundsException.class);
  }

  @Test
  void concatRefusesAnotherSchema() {
    Batch other = own(builder(BuilderTest.ALL_TYPES, BatchLimits.DEFAULT).take());
    assertThatThrownBy(() -> Batch.concat(List.of(own(changes()), other), allocator))
        .hasMessageContaining("one schema");
  }
}
