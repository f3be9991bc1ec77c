package dev.tailrace.daemon.run;

import dev.tailrace.pipeline.runtime.Status;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import me.tongfei.progressbar.ConsoleProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shows how far the copy is: as a bar on a terminal, and as log lines elsewhere. */
public final class CopyProgress implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(CopyProgress.class);
  private static final long LINE_NANOS = Duration.ofSeconds(5).toNanos();

  private final boolean terminal;
  // The mirrors of this copy, those that are done included: rows read, and rows expected.
  private final Map<String, long[]> tables = new HashMap<>();
  private @Nullable ProgressBar bar;
  private long lastLine;

  public CopyProgress(boolean terminal) {
    this.terminal = terminal;
  }

  public void show(Status status) {
    boolean copying = false;
    if (tables.isEmpty()) {
      lastLine = System.nanoTime();
    }
    for (Status.Table table : status.tables()) {
      String key = table.table() + " " + table.sink();
      if (table.copiedRows() != null && table.estimatedRows() != null) {
        copying = true;
        tables.put(
            key,
            new long[] {table.copiedRows(), Math.max(table.copiedRows(), table.estimatedRows())});
      } else {
        tables.computeIfPresent(
            key,
            (same, old) -> {
              long rows = Objects.requireNonNullElse(table.rows(), old[0]);
              return new long[] {rows, rows};
            });
      }
    }
    long done = tables.values().stream().mapToLong(rows -> rows[0]).sum();
    long total = tables.values().stream().mapToLong(rows -> rows[1]).sum();
    if (terminal && total > 0) {
      if (bar == null) {
        bar =
            new ProgressBarBuilder()
                .setTaskName("Copying")
                .setInitialMax(total)
                .setUnit(" rows", 1)
                .setStyle(ProgressBarStyle.ASCII)
                .setUpdateIntervalMillis(200)
                // The default moves the cursor up a row, over the log.
                .setConsumer(new ConsoleProgressBarConsumer(System.err))
                .build();
      }
      bar.maxHint(total).stepTo(done);
    } else if (copying && System.nanoTime() - lastLine > LINE_NANOS) {
      lastLine = System.nanoTime();
      LOG.info("Copying: {} of about {} rows", done, total);
    }
    if (!copying) {
      close();
    }
  }

  @Override
  public void close() {
    if (bar != null) {
      bar.close();
    }
    bar = null;
    tables.clear();
  }
}
