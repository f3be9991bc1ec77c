package dev.tailrace.pipeline.config;

import dev.tailrace.builder.TableId;
import java.util.Collection;
import java.util.List;

/**
 * The options of one sink's tables.
 *
 * @param history whether the sink has {@code mode: history}
 * @param entries of those that match a table, the later have the last word
 */
public record TableSettings(boolean history, List<Entry> entries, String defaultSchema) {
  public static final TableSettings NONE = new TableSettings(false, List.of(), "");

  public record Entry(TablePattern pattern, TableOptions options) {}

  public TableOptions of(TableId table) {
    return entries.stream()
        .filter(entry -> !entry.pattern().select(List.of(table), defaultSchema).isEmpty())
        .map(Entry::options)
        .reduce(TableOptions.NONE, TableOptions::under);
  }

  /** The patterns that match none of some tables. */
  public List<TablePattern> unmatched(Collection<TableId> tables) {
    return entries.stream()
        .map(Entry::pattern)
        .filter(pattern -> pattern.select(tables, defaultSchema).isEmpty())
        .toList();
  }
}
