package dev.tailrace.daemon.config;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.pipeline.config.ConfigKey;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.config.TablePattern;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The keys under {@code tables:} that merge tables. */
record MergeKeys(
    @ConfigKey(
            value =
                "The merged table that these tables share in Iceberg and SQL sinks. `{schema}` and `{table}` stand for the parts of a table's own name.",
            byDefault = "A table for each",
            see = "merging.md")
        @Nullable TablePattern into,
    @ConfigKey("The column of the merged table that tells whose each row is. It joins the key.")
        @Nullable SourceColumn sourceColumn) {

  record SourceColumn(
      @ConfigKey(value = "Its name.", byDefault = "`_source`") @Nullable String name,
      @ConfigKey(
              value = "What it holds, with `{schema}` and `{table}`.",
              byDefault = "`'{schema}.{table}'`")
          Merges.@Nullable Template value) {
    SourceColumn {
      if (name != null && (name.isBlank() || name.contains("\0"))) {
        throw new IllegalArgumentException("'name' needs a name");
      }
    }
  }

  MergeKeys {
    if (into == null && sourceColumn != null) {
      throw new IllegalArgumentException("'source_column' goes with 'into'");
    }
    if (into != null) {
      if (!into.isName()) {
        throw new IllegalArgumentException(
            "'into' names one table. In place of *, write {schema} or {table}");
      }
      var unused = new Merges.Template(into.toString());
    }
  }

  Optional<Merges.Entry> entry(TablePattern pattern) {
    SourceColumn column = requireNonNullElse(sourceColumn, new SourceColumn(null, null));
    return Optional.ofNullable(into)
        .map(
            name ->
                new Merges.Entry(
                    pattern,
                    name,
                    requireNonNullElse(column.name, "_source"),
                    requireNonNullElse(column.value, new Merges.Template("{schema}.{table}"))));
  }
}
