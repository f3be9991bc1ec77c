package dev.tailrace.source.postgres;

import dev.tailrace.pgwire.PostgresUrl;
import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.config.PasswordCommand;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.config.TableSelection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The source's section of the config.
 *
 * @param tables null for every user table
 * @param publication one that somebody else keeps; null to have Tailrace make its own
 * @param startFrom the slot of a stopped connector
 */
public record PostgresConfig(
    PostgresUrl url,
    @Nullable PasswordCommand passwordCommand,
    @Nullable List<TablePattern> tables,
    @Nullable List<TablePattern> exclude,
    @Nullable ByteSize logBudget,
    @Nullable String publication,
    @Nullable String startFrom) {
  private static final long DEFAULT_LOG_BUDGET = 5L << 30;

  public PostgresConfig {
    var unused = TableSelection.of(tables, exclude);
    url = url.with(passwordCommand);
    if (startFrom != null && publication == null) {
      throw new IllegalArgumentException(
          "the log before now can be read only through a publication that was there then. Beside 'start_from', give the connector's, as in 'publication: dbz_publication'");
    }
  }

  TableSelection selection() {
    return TableSelection.of(tables, exclude);
  }

  long logBudgetBytes() {
    return logBudget == null ? DEFAULT_LOG_BUDGET : logBudget.bytes();
  }
}
