package dev.tailrace.pipeline.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.TableId;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TablePatternTest {
  private static final List<TableId> TABLES =
      List.of(
          new TableId("public", "orders"),
          new TableId("public", "Orders"),
          new TableId("public", "a.b \"c\""),
          new TableId("sales", "orders"),
          new TableId("sales", "*"));

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      orders            | [public.orders]
      public.Orders     | [public.Orders]
      SALES.ORDERS      | [sales.orders]
      *.ord*            | [public.orders, public.Orders, sales.orders]
      sales."*"         | [sales."*"]
      "a.b \"\"c\"\""   | [public."a.b \"\"c\"\""]
      public."ORDERS"   | []
      public.order      | []
      """)
  void selectsAsUsersTypeNames(String typed, String selected) {
    assertThat(new TablePattern(typed).select(TABLES, "public")).hasToString(selected);
  }

  @Test
  void aPrintedNameSelectsItsOwnTableAlone() {
    TABLES.forEach(
        table ->
            assertThat(new TablePattern(table.toString()).select(TABLES, null))
                .containsExactly(table));
  }

  @Test
  void refusesMoreThanTwoParts() {
    assertThatThrownBy(() -> new TablePattern("shop.public.orders"))
        .hasMessageContaining("schema.table");
  }
}
