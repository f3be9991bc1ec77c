package dev.tailrace.source.mysql;

import dev.tailrace.builder.TableId;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * The temporary tables that a stretch of the binlog shows being made. To forget one is safe: a
 * statement on it is then {@link LoggedStatement#isUncertain uncertain}, and costs a copy.
 */
final class TemporaryTables {
  private static final int MOST = 10_000;

  private final Map<Long, Set<TableId>> bySession = new HashMap<>();
  private int made;

  /** A server that restarts gives out its connections' ids again. */
  void forget() {
    bySession.clear();
    made = 0;
  }

  /** Takes each statement in turn, and says whether it changes only a temporary table. */
  boolean absorb(QueryEvent query, LoggedStatement statement) {
    if (made >= MOST) {
      forget();
    }
    Set<TableId> own = bySession.getOrDefault(query.session, new HashSet<>());
    if (query.threadSpecific && statement.soleTarget().filter(own::contains).isPresent()) {
      return true;
    }
    if (statement.defines()) {
      own.removeIf(statement::mayRemove);
    }
    statement
        .temporaryTable()
        .filter(table -> !query.failed)
        .ifPresent(
            table -> {
              own.add(table);
              bySession.put(query.session, own);
              made++;
            });
    return false;
  }
}
