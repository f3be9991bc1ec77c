package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ValuesTest extends Fixture {
  private String print(ColumnSpec spec, Object value) {
    return own(Batch.fromRows(
            TABLE, new TableSchema(List.of(spec), List.of()), List.of(List.of(value)), allocator))
        .view()
        .textAt(0, 0);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      UUID        | 123E4567E89B12D3A456426614174000 | 123e4567-e89b-12d3-a456-426614174000 | 123e4567
      JSON        | {"a":  [1e999]}       | {"a":  [1e999]}   | {"a": 1} 2
      JSON        | null                  | null              | ''
      DURATION    | PT-26H-0.5S           | -26:00:00.5       | 00:61:00
      DURATION    | -00:00:01.25          | -00:00:01.25      | PT0.0000001S
      IPV4        | 192.0.2.1             | 192.0.2.1         | 192.0.2.01
      IPV6        | 2001:DB8:0:0:1:0:0:1  | 2001:db8::1:0:0:1 | 1::2::3
      IPV6        | ::FFFF:c000:201       | ::ffff:192.0.2.1  | 192.0.2.1
      CIDR        | 192.0.2.0/24          | 192.0.2.0/24      | 192.0.2.1/24
      CIDR        | 0::0                  | ::/128            | ::/129
      MAC         | 0800.2B01.0203        | 08:00:2b:01:02:03 | 08:00-2b:01:02:03
      PORT        | 65535                 | 65535             | 65536
      IP_PROTOCOL | 6                     | tcp               | 256
      IP_PROTOCOL | 253                   | 253               | http
      """)
  void aLogicalTypeValidatesAndPrints(
      LogicalType type, String typed, String printed, String wrong) {
    ColumnSpec spec = ColumnSpec.of("c", type);
    assertThat(print(spec, typed)).isEqualTo(printed).isEqualTo(print(spec, printed));
    assertThatThrownBy(() -> print(spec, wrong))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("column \"c\"");
  }

  @Test
  void aDecimalIsExactOrAnError() {
    for (int precision = 1; precision <= 38; precision++) {
      ColumnSpec spec = ColumnSpec.of("d", DataType.decimal(precision, 1));
      for (int sign : new int[] {1, -1}) {
        BigInteger limit = BigInteger.TEN.pow(precision).multiply(BigInteger.valueOf(sign));
        BigDecimal largest = new BigDecimal(limit.subtract(BigInteger.valueOf(sign)), 1);
        assertThat(print(spec, largest)).isEqualTo(largest.toPlainString());
        assertThatThrownBy(() -> print(spec, new BigDecimal(limit, 1)))
            .hasMessageContaining("does not fit");
        Builder builder = builder(new TableSchema(List.of(spec), List.of()), BatchLimits.NONE);
        builder.writeDecimal(limit.shiftRight(64).longValue(), limit.longValue());
        assertThatThrownBy(builder::endRow)
            .hasMessageContaining("overflows")
            .hasMessageContaining("\"d\"");
      }
      assertThatThrownBy(() -> print(spec, new BigDecimal("0.05")))
          .hasMessageContaining("does not fit");
    }
  }

  @Test
  void nestedValuesPrintAsArraysCompositesHstoresAndVectors() {
    DataType text = DataType.of(Kind.STRING);
    DataType type =
        DataType.structOf(
            List.of(
                ColumnSpec.of("v", DataType.vector(2)),
                ColumnSpec.of("none", text),
                ColumnSpec.of("m", DataType.mapOf(text, DataType.listOf(text)))));
    assertThat(
            print(
                ColumnSpec.of("c", type),
                Map.of("v", List.of(1f, 0.5f), "m", Map.of("k", Arrays.asList("a b", null)))))
        .isEqualTo("(\"[1,0.5]\",,\"\"\"k\"\"=>\"\"{\\\\\"\"a b\\\\\"\",NULL}\"\"\")");
  }

  @Test
  void aNestedValueOfTheWrongFormNamesItsColumn() {
    Map.of(
            DataType.vector(2),
            List.of(1f),
            DataType.vector(1),
            List.of(1f, 2f),
            DataType.mapOf(DataType.of(Kind.INT32), DataType.INSTANT),
            Collections.singletonMap(null, null),
            DataType.structOf(List.of(ColumnSpec.of("a", Kind.INT16))),
            Map.of("b", 1),
            DataType.listOf(DataType.of(Kind.INT16)),
            List.of(40_000),
            DataType.INSTANT,
            "text")
        .forEach(
            (type, value) ->
                assertThatThrownBy(() -> print(ColumnSpec.of("c", type), value))
                    .hasMessageContaining("column \"c\""));
  }
}
