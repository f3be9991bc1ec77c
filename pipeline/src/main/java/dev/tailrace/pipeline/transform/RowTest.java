package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Region;
import java.util.ArrayList;
import java.util.List;

/** A test of a row's cells. One thread uses it. */
@FunctionalInterface
public interface RowTest {
  /** Throws {@link Fault.Stale} if the log left out a cell that it needs. */
  boolean passes(List<Column> cells, int row);

  /** Throws {@link Fault.Unfit} for a condition that does not suit the column. */
  static RowTest of(TableSchema schema, int column, Condition condition) {
    CellTest test = CellTest.of(schema.column(column), condition);
    return (cells, row) -> {
      if (cells.get(column).isUnchanged(row)) {
        throw new Fault.Stale(
            "the log left out column \""
                + schema.column(column).name()
                + "\", which `where` tests");
      }
      return test.passes(cells.get(column), row);
    };
  }

  static RowTest of(TableSchema schema, Region region) {
    return region.fold(
        test ->
            of(
                schema,
                test.column(),
                new Condition(
                    List.of(new Condition.Test(test.operator(), new ArrayList<>(test.values()))))),
        RowTest::all,
        parts -> until(true, parts));
  }

  static RowTest all(List<RowTest> parts) {
    return until(false, parts);
  }

  /** Gives the result as soon as a part does, and otherwise its opposite. */
  private static RowTest until(boolean result, List<RowTest> parts) {
    RowTest[] tests = parts.toArray(RowTest[]::new);
    return (cells, row) -> {
      for (RowTest test : tests) {
        if (test.passes(cells, row) == result) {
          return result;
        }
      }
      return !result;
    };
  }
}
