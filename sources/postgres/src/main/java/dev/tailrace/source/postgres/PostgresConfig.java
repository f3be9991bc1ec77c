package dev.tailrace.source.postgres;

import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.config.TablePattern;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The source's section of the config.
 *
 * @param tables null for every user table
 * @param publication one that somebody else keeps; null to have Tailrace make its own
 */
public record PostgresConfig(
    PostgresUrl url,
    @Nullable List<TablePattern> tables,
    @Nullable List<TablePattern> exclude,
    @Nullable ByteSize logBudget,
    @Nullable String publication) {
  private static final long DEFAULT_LOG_BUDGET = 5L << 30;

  public PostgresConfig {
    if (tables != null && tables.isEmpty()) {
      throw new IllegalArgumentException(
          "'tables' is empty; name a table, or leave the key out to take every table");
    }
  }

  long logBudgetBytes() {
    return logBudget == null ? DEFAULT_LOG_BUDGET : logBudget.bytes();
  }
}
