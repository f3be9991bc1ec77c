package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.contract.Fault;
import java.util.stream.Stream;

/**
 * A condition, bound to a column's type. As in SQL, a null cell passes only where null is asked
 * for.
 */
@FunctionalInterface
interface CellTest {
  boolean passes(Column column, int row);

  /** Throws {@link Fault.Unfit} for a condition that does not suit the column. */
  static CellTest of(ColumnSpec spec, Condition condition) {
    return condition.tests().stream()
        .map(test -> of(spec, test))
        .reduce(
            (first, second) ->
                (column, row) -> first.passes(column, row) && second.passes(column, row))
        .orElseThrow();
  }

  private static CellTest of(ColumnSpec spec, Condition.Test test) {
    boolean ordered =
        test.operator() != Condition.Operator.IN && test.operator() != Condition.Operator.NOT;
    Literal[] values =
        test.values().stream()
            .flatMap(Stream::ofNullable)
            .map(text -> Literal.of(spec, text, ordered))
            .toArray(Literal[]::new);
    boolean takesNull =
        test.operator() == Condition.Operator.IN && values.length < test.values().size();
    CellTest present =
        switch (test.operator()) {
          case IN -> (column, row) -> isAny(values, column, row);
          case NOT -> (column, row) -> !isAny(values, column, row);
          case GT -> (column, row) -> values[0].compareCell(column, row) > 0;
          case GTE -> (column, row) -> values[0].compareCell(column, row) >= 0;
          case LT -> (column, row) -> values[0].compareCell(column, row) < 0;
          case LTE -> (column, row) -> values[0].compareCell(column, row) <= 0;
        };
    return (column, row) -> column.isPresent(row) ? present.passes(column, row) : takesNull;
  }

  private static boolean isAny(Literal[] values, Column column, int row) {
    for (Literal value : values) {
      if (value.compareCell(column, row) == 0) {
        return true;
      }
    }
    return false;
  }
}
