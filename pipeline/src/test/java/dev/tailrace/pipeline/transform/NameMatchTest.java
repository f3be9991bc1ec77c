package dev.tailrace.pipeline.transform;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Json;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The rules at a source that gives only the names and the order of columns. */
class NameMatchTest {
  private static final String VERSION_1 =
      """
      {"sealed": true, "tables": [{"id": "public.t", "names": [{"schema": "public", "name": "t"}], "held": false, "columns": [
        {"number": 3, "names": ["email"], "held": false, "live": false},
        {"number": 1, "names": ["id"], "held": false, "live": true},
        {"number": 2, "names": [%s], "held": false, "live": true}]}]}""";

  private static Planner planner(String pattern) {
    return new Planner(
        new Rules(
            List.of(
                new Rules.OfTables(
                    new TablePattern(pattern),
                    Map.of("email", new Rules.OfColumn(true, null, null, null, null, false)),
                    null,
                    Map.of(),
                    null)),
            null,
            null,
            null,
            Rules.OnUnsupportedValue.PAUSE),
        lineage -> {});
  }

  private static boolean holds(Planner planner, String columns) {
    return planner
            .plan(
                new SourceTable(
                    new TableId("public", "t"),
                    "public.t",
                    true,
                    Stream.of(columns.split(" ")).map(SourceTable.Column::new).toList()),
                "public")
            .hold()
        != null;
  }

  @ParameterizedTest
  @CsvSource({
    "id contact backup, false",
    "id email backup more, false",
    "id email, false",
    "id backup, true",
    "id backup email, true",
    "id backup other, true"
  })
  void aTableIsHeldUnlessItsHiddenColumnOrANewOneIsInItsPlace(String later, boolean held) {
    Planner planner = planner("*");
    assertThat(holds(planner, "id email backup")).isFalse();
    assertThat(holds(planner, later)).isEqualTo(held);
  }

  @Test
  void neitherALaterChangeNorASinkThatKnowsLessEndsAHold() {
    Planner first = planner("t");
    holds(first, "id backup email");
    Lineage stale = first.lineage();
    assertThat(holds(first, "id backup")).isTrue();
    for (List<Lineage> order :
        List.of(List.of(stale, first.lineage()), List.of(first.lineage(), stale))) {
      Planner planner = planner("t");
      order.forEach(planner::restore);
      assertThat(holds(planner, "id backup email")).isTrue();
      planner.accept(planner.held().subList(0, 1), null);
      planner.restore(first.lineage());
      assertThat(holds(planner, "id backup email")).isFalse();
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      t | "backup"          | true
      * | "backup"          | false
      t | "email", "backup" | false
      """)
  void aLineageOfVersion1HoldsJustTheTablesThatItPaused(
      String pattern, String names, boolean held) {
    Planner planner = planner(pattern);
    planner.restore(Json.MAPPER.convertValue(Json.tree(VERSION_1.formatted(names)), Lineage.class));
    assertThat(holds(planner, "id backup")).isEqualTo(held);
  }
}
