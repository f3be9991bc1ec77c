package dev.tailrace.pipeline.transform;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WideningTest {
  private static ColumnSpec column(String type) {
    String[] digits = type.split("\\.", -1);
    return ColumnSpec.of(
        "v",
        digits.length == 2
            ? DataType.decimal(Integer.parseInt(digits[0]), Integer.parseInt(digits[1]))
            : DataType.of(Kind.valueOf(type)));
  }

  /** A decimal is written as its precision and scale, with a dot between them. */
  @ParameterizedTest
  @CsvSource({
    "INT16, INT64, INT64",
    "INT32, 4.2, 12.2",
    "INT64, 30.10, 30.10",
    "10.0, 6.4, 14.4",
    "FLOAT32, FLOAT64, FLOAT64",
    "38.0, 5.1,",
    "INT32, FLOAT64,",
    "DATE, TIMESTAMP,",
    "INT32, STRING,",
    "BYTES, STRING,"
  })
  void theWidestTypeHoldsBothExactlyOrThereIsNone(String one, String other, String widest) {
    assertThat(
            List.of(
                Widening.widest(column(one), column(other)),
                Widening.widest(column(other), column(one))))
        .containsOnly(Optional.ofNullable(widest).map(WideningTest::column));
  }
}
