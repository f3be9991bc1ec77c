package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Commit;
import dev.tailrace.builder.TableId;
import java.util.List;
import java.util.OptionalLong;

/**
 * One state of some tables, which belongs to a known position. Its ranges can be read until it is
 * closed.
 */
public interface Snapshot extends AutoCloseable {
  /** Its position, and the time at which it was taken. */
  Commit commit();

  /** How to copy one of the tables. Throws a {@link Fault} that concerns this table alone. */
  Plan plan(TableId table);

  /** The same, but its ranges may leave out rows that are outside the slice. */
  default Plan plan(TableId table, Slice slice) {
    return plan(table);
  }

  /**
   * Under {@link Source.Access#EXACT}: the same share of a table as a range of an earlier snapshot,
   * whose shape {@link Source#copiesAlike copies alike}.
   */
  default Range adopt(Range earlier, Shape shape) {
    throw new UnsupportedOperationException();
  }

  /**
   * Under {@link Source.Access#EXACT}: a range with the rows that have these keys, and perhaps
   * others. The caller keeps the batch.
   */
  default Range byKeys(Shape shape, Batch keys) {
    throw new UnsupportedOperationException();
  }

  /**
   * All rows of a table, whatever its filters, by a query that has nothing of its ranges'. The
   * count holds only if the table then still has its shape. None if the source cannot tell.
   *
   * @param about how many are expected, for a time-out
   */
  default OptionalLong count(Shape shape, long about) {
    return OptionalLong.empty();
  }

  @Override
  void close();

  /** What {@link #plan} throws for a table that the source no longer serves. */
  static Fault gone() {
    return new Fault.Stale("it changed or went away before its copy");
  }

  /** At least one range, which together hold each row once. */
  record Plan(Shape shape, List<Range> ranges, long estimatedRows) {}
}
