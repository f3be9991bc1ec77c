package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import java.util.List;

/**
 * A table as the rules need to know it.
 *
 * @param id what stays the same when it is renamed, and no other table of any database has
 * @param named whether the source's config has its very name, as opposed to a pattern for it
 * @param numbers for each column, what stays the same when it is renamed; they rise, from 1 or
 *     more. None if the source has nothing of the kind
 * @param parts the ids of other tables whose rows are this one's, such as its partitions
 */
public record SourceTable(
    TableId name,
    String id,
    boolean named,
    List<String> columns,
    List<Integer> numbers,
    List<String> parts) {}
