package dev.tailrace.records;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DeclaredTypeTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
"""
BIGINT                                     | int64
Decimal( 10 )                              | decimal(10, 0)
array<struct<"a b": IPv4, n numeric(5,2)>> | list<struct<a b string, n decimal(5, 2)>>
map<text, list<vector(3)>>                 | map<struct<key string, value list<vector(3)>>>
""")
  void typesAreReadAsPeopleWriteThem(String typed, String type) {
    assertThat(DeclaredType.columns(Map.of("c", new DeclaredType(typed))).get(0).type())
        .hasToString(type);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
"""
strng                  | Did you mean 'string'?
decimal(10             | put quotes around
decimal(39, 0)         | no 128-bit decimal
timestamp(2)           | milliseconds (3)
map<int, int>          | keys are strings
struct<a: int, a: int> | no two of one name
int not null           | follows a whole type
""")
  void aMistakeIsNamed(String typed, String message) {
    assertThatThrownBy(() -> new DeclaredType(typed))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  @Test
  void nestingPastTheLimitIsRefused() {
    assertThatThrownBy(() -> new DeclaredType("list<".repeat(100_000)))
        .hasMessageContaining("32 deep");
  }
}
