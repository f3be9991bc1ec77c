package dev.tailrace.pipeline.contract;

import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Some of a table's rows.
 *
 * @param region over the columns of the input
 * @param parts the source's own numbers of the partitions that hold just these rows, or null
 */
public record Slice(Region region, @Nullable Set<Long> parts) {
  public static final Slice WHOLE = new Slice(Region.all(), null);
}
