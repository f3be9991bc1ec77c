package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.keys.KeyTable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class KeysTest extends Fixture {
  @Test
  void keysThatLookAlikeWhenJoinedAreDifferentAndNullEqualsNull() {
    Builder builder =
        builder(
            new TableSchema(Collections.nCopies(2, ColumnSpec.of("s", Kind.STRING)), List.of()),
            BatchLimits.DEFAULT);
    for (String[] key :
        new String[][] {
          {"a", "bc"}, {"ab", "c"}, {"", null}, {null, ""}, {"ab", "c"}, {null, ""}
        }) {
      for (String cell : key) {
        if (cell == null) {
          builder.writeNull();
        } else {
          builder.writeString(cell);
        }
      }
      builder.endRow();
    }
    Batch batch = own(builder.take());
    KeyTable table = new KeyTable();
    assertThat(
            IntStream.range(0, 6)
                .map(row -> table.numberOfRow(batch.columns(), new int[] {0, 1}, row)))
        .containsExactly(0, 1, 2, 3, 1, 3);
  }

  @Test
  void valuesThatDifferInOneByteOrInTrailingZerosAreDifferent() {
    Builder builder = builder();
    List<String> values = new ArrayList<>();
    for (int length = 0; length < 20; length++) {
      values.add("\0".repeat(length));
      for (int at = 0; at < length; at++) {
        values.add("\0".repeat(at) + "x" + "\0".repeat(length - at - 1));
      }
    }
    values.forEach(value -> row(builder, 0, value));
    Batch batch = own(builder.take());
    KeyTable table = new KeyTable();
    for (int row = 0; row < values.size(); row++) {
      assertThat(table.numberOfValue(batch.column(1), row)).isEqualTo(row);
    }
    // Backwards, each finds other bytes left behind it.
    for (int row = values.size() - 1; row >= 0; row--) {
      assertThat(table.numberOfValue(batch.column(1), row)).isEqualTo(row);
    }
  }

  @Test
  void integerKeysKeepTheirNumbersAsTheTableGrowsAndSortAsNumbers() {
    Builder builder = builder();
    for (int i = 0; i < 10_000; i++) {
      row(builder, i % 5000 - 2500, "x");
    }
    Batch batch = own(builder.take());
    KeyTable table = new KeyTable();
    for (int row = 0; row < 10_000; row++) {
      assertThat(table.numberOfRow(batch.columns(), SCHEMA.identity(), row)).isEqualTo(row % 5000);
    }
    assertThat(IntStream.range(1, 5000)).allMatch(key -> table.keys().compare(key - 1, key) < 0);
  }
}
