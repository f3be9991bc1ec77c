package dev.tailrace.pipeline.transform;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.builder.NativeType;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class PlannerTest {
  private static final String SCHEMA = "public";
  private static final Rules.OfColumn HASH =
      new Rules.OfColumn(false, Rules.Mask.HASH, null, null, null, false);

  private static Rules rules(Map<String, Rules.OfColumn> columns, Map<String, Condition> where) {
    return new Rules(
        List.of(new Rules.OfTables(new TablePattern("t"), columns, null, where, null)),
        new Rules.Secret("0123456789abcdef"),
        null,
        null,
        Rules.OnUnsupportedValue.PAUSE);
  }

  private static Planner planner(Rules rules) {
    return new Planner(rules, lineage -> {});
  }

  private static TablePlan plan(Planner planner, String table, String id, String... columns) {
    return planner.plan(
        new SourceTable(
            new TableId(SCHEMA, table),
            id,
            false,
            IntStream.range(0, columns.length)
                .mapToObj(i -> new SourceTable.Column(columns[i], i + 1, null))
                .toList()),
        SCHEMA);
  }

  private static TablePlan logged(Planner planner, String... columns) {
    return planner.planLogged(
        new SourceTable(
            new TableId(SCHEMA, "t"),
            "1",
            false,
            Stream.of(columns).map(SourceTable.Column::new).toList()),
        List.of(),
        SCHEMA);
  }

  /** The columns that reach the sinks as they are. */
  private static List<String> shown(TablePlan plan, String... columns) {
    Shape shape =
        plan.shape(
            new TableSchema(
                Stream.of(columns).map(name -> ColumnSpec.of(name, Kind.STRING)).toList(),
                List.of()),
            "",
            true);
    return IntStream.range(0, columns.length)
        .filter(shape::shows)
        .mapToObj(i -> columns[i])
        .toList();
  }

  private static List<String> look(Planner planner, String table, String id, String... columns) {
    return shown(plan(planner, table, id, columns), columns);
  }

  @Test
  void aTableThatTakesAnothersNameTakesWhatWasKnownOfItsColumnsThroughARestart() {
    Rules rules = rules(Map.of("email", HASH), Map.of());
    Planner first = planner(rules);
    look(first, "t", "1", "id", "email");
    look(first, "t", "1", "id", "contact");
    look(first, "rebuilt", "2", "contact", "id", "extra");

    Planner second = planner(rules);
    second.restore(
        Json.MAPPER.convertValue(Json.MAPPER.valueToTree(first.lineage()), Lineage.class));
    assertThat(look(second, "t", "2", "contact", "id", "extra")).containsExactly("id");
    assertThat(look(second, "t", "3", "id", "extra", "contact")).containsExactly("id");
    assertThat(second.unmatched(List.of(), SCHEMA)).isEmpty();
  }

  @Test
  void columnsThatSwapNamesAreBothHiddenAndAnUnseenSwapInTheLogIsRefused() {
    Planner planner = planner(rules(Map.of("email", HASH), Map.of()));
    look(planner, "t", "1", "id", "email", "nick");
    assertThat(shown(logged(planner, "id", "brief", "nick"), "id", "brief", "nick"))
        .containsExactly("id", "nick");
    assertThatThrownBy(() -> logged(planner, "id", "nick", "email"))
        .isInstanceOf(Fault.Unfit.class);
    assertThat(look(planner, "t", "1", "id", "nick", "email")).containsExactly("id");
  }

  @Test
  void aSinkThatWasDownAddsWhatItKnowsAndTakesNothingAway() {
    Rules rules = rules(Map.of("email", HASH), Map.of());
    Planner earlier = planner(rules);
    look(earlier, "t", "1", "id", "email");
    look(earlier, "t", "1", "id", "email", "tier");
    Lineage stale = earlier.lineage();
    earlier.accept(List.of(earlier.held().get(0)), null);
    look(earlier, "t", "1", "id", "contact", "tier");
    for (List<Lineage> order :
        List.of(List.of(stale, earlier.lineage()), List.of(earlier.lineage(), stale))) {
      Planner planner = planner(rules);
      order.forEach(planner::restore);
      assertThat(look(planner, "t", "1", "id", "contact", "tier")).containsExactly("id", "tier");
    }
  }

  static Stream<Arguments> filters() {
    DataType text = DataType.of(Kind.STRING);
    return Stream.of(
        Arguments.of(ColumnSpec.of("c", Kind.BOOLEAN), Condition.Operator.IN, "Yes", true, false),
        Arguments.of(ColumnSpec.of("c", Kind.INT16), Condition.Operator.LT, "70000", 5, null),
        Arguments.of(ColumnSpec.of("c", Kind.FLOAT32), Condition.Operator.IN, "0", -0f, 0.1f),
        Arguments.of(
            ColumnSpec.of("c", DataType.decimal(5, 1)),
            Condition.Operator.GT,
            "1.25",
            new BigDecimal("1.3"),
            new BigDecimal("1.2")),
        Arguments.of(
            new ColumnSpec("c", text, "numeric", NativeType.of("numeric")),
            Condition.Operator.GTE,
            "9",
            "10.0",
            "-Infinity"),
        Arguments.of(
            new ColumnSpec("c", text, null, NativeType.of("character(4)")),
            Condition.Operator.IN,
            "eu",
            "eu  ",
            "eux "),
        Arguments.of(
            new ColumnSpec("c", text, "citext", NativeType.of("public.citext")),
            Condition.Operator.NOT,
            "Test",
            "other",
            "TEST"),
        Arguments.of(ColumnSpec.of("c", Kind.STRING), Condition.Operator.GT, "z", "é", "Z"),
        Arguments.of(
            ColumnSpec.of("c", LogicalType.UUID),
            Condition.Operator.IN,
            "0000000A-0000-0000-0000-000000000000",
            new UUID(10L << 32, 0),
            new UUID(0, 0)),
        Arguments.of(
            ColumnSpec.of("c", Kind.DATE),
            Condition.Operator.LTE,
            "2026-01-01",
            LocalDate.of(2026, 1, 1),
            LocalDate.of(2026, 1, 2)),
        Arguments.of(
            ColumnSpec.of("c", DataType.INSTANT),
            Condition.Operator.GTE,
            "2026-01-01",
            Instant.parse("2026-01-01T00:00:00Z"),
            Instant.parse("2025-12-31T23:59:59Z")),
        Arguments.of(
            ColumnSpec.of("c", DataType.INSTANT),
            Condition.Operator.IN,
            "2026-01-01 02:00:00.5+02",
            Instant.parse("2026-01-01T00:00:00.5Z"),
            Instant.parse("2026-01-01T02:00:00.5Z")),
        Arguments.of(
            ColumnSpec.of("c", DataType.INSTANT),
            Condition.Operator.IN,
            "2026-01-01T05:45+05:45",
            Instant.parse("2026-01-01T00:00:00Z"),
            null));
  }

  @ParameterizedTest
  @MethodSource("filters")
  void aFilterComparesAsTheColumnsTypeDoes(
      ColumnSpec column, Condition.Operator operator, String typed, Object passes, Object fails) {
    Planner planner =
        planner(
            rules(
                Map.of(),
                Map.of("c", new Condition(List.of(new Condition.Test(operator, List.of(typed)))))));
    Shape shape =
        plan(planner, "t", "1", "c").shape(new TableSchema(List.of(column), List.of()), "", true);
    try (RootAllocator allocator = new RootAllocator();
        Batch rows =
            Batch.fromRows(
                shape.table(),
                shape.input(),
                Stream.of(fails, passes).map(Collections::singletonList).toList(),
                allocator);
        Batch kept = planner.transform(shape).apply(rows, allocator)) {
      assertThat(kept.view().toRows()).containsExactly(rows.view().row(1));
    }
  }

  @Test
  void aHiddenColumnCannotPassUnderTheNameOfADroppedOne() {
    Planner planner = planner(rules(Map.of("ssn", HASH), Map.of()));
    TableId table = new TableId(SCHEMA, "t");
    look(planner, "t", "1", "id", "name", "ssn");
    planner.plan(
        new SourceTable(
            table,
            "1",
            false,
            List.of(new SourceTable.Column("id", 1, null), new SourceTable.Column("tax", 3, null))),
        SCHEMA);
    assertThat(shown(logged(planner, "id", "name"), "id", "name")).containsExactly("id");
    assertThat(shown(logged(planner, "id", "name", "ssn"), "id", "name", "ssn"))
        .containsExactly("id", "name");
  }
}
