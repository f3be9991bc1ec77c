package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.TablePattern;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;

/**
 * The selected tables as the source has them now.
 *
 * @param refused tables that cannot be mirrored, each with the cause and the fix
 * @param notices things that the user should hear once, such as a view that a pattern skipped
 * @param missing tables that the config names and the source lacks
 */
public record Survey(
    Map<TableId, Shape> shapes,
    Map<TableId, String> refused,
    List<String> notices,
    List<Missing> missing) {
  /**
   * It is a mistake in the config, unless the pipeline has a mirror that {@code excusedBy} matches.
   */
  public record Missing(TablePattern excusedBy, String message) {}

  public SortedSet<TableId> tables() {
    SortedSet<TableId> tables = new TreeSet<>(shapes.keySet());
    tables.addAll(refused.keySet());
    return tables;
  }
}
