package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Rules;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import org.jspecify.annotations.Nullable;

/**
 * How the rules turn the rows that a source writes into those that the sinks get. It is stored with
 * each table, so it has digests in place of the secret and of the filters' values.
 *
 * @param outputs one for each column that the sinks get
 * @param held the columns that are left out only until they are accepted
 * @param sinks see {@link Shape#varies}; no sink stores a mapping that has them
 * @param zones see {@link Shape#zone}; null if there are none
 */
public record Mapping(
    TableSchema input,
    List<Output> outputs,
    List<Filter> filters,
    List<Integer> held,
    @Nullable String secret,
    @Nullable Map<Integer, String> zones,
    @Nullable SortedMap<String, Variant> sinks)
    implements Serializable {
  public record Output(int column, Rules.@Nullable Mask mask) implements Serializable {}

  public record Filter(int column, String condition) implements Serializable {}
}
