package dev.tailrace.sink.iceberg;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.testkit.RandomTable;
import dev.tailrace.testkit.Tick;
import java.util.List;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.Test;

class IcebergChangelogTest extends IcebergContract {
  @Override
  protected Mode mode() {
    return Mode.CHANGELOG;
  }

  @Test
  void itsOldRowsAreTheUsersToDeleteButARollbackIsAGap() {
    RandomTable source = copied(1, true);
    commit(stageCopy(source.schema(), source.rows()));
    String copy = Tick.of(stamp).label();
    assertThat(sink().olderRows(TABLE, copy)).isPresent();
    table().newDelete().deleteFromRowFilter(Expressions.lessThan("_position", copy)).commit();
    commit(stageChanges(List.of(window(source, 20))));
    assertRows(source.rows());
    assertThat(sink().olderRows(TABLE, copy)).as("in earlier snapshots").isPresent();
    table().expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(2).commit();
    assertThat(sink().olderRows(TABLE, copy)).isEmpty();

    table().manageSnapshots().rollbackTo(table().currentSnapshot().parentId()).commit();
    assertThat(sink().stored(TABLE).orElseThrow().altered()).contains("rolled back");
  }
}
