package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Rules;
import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/**
 * What a table is, as far as its mirror is concerned. While the shape stays equal, the log tells of
 * every change to the rows, and the rules make the same of them.
 *
 * @param schema as the sinks get it
 * @param definition the source's own account of the table, which only the source reads
 * @param logsOldRows whether the log has all of an old row, and not just its key
 * @param upserts whether a change may find its row there already, or missing; such a table has a
 *     key, and its mirror converges
 * @param mapping null if the sinks get the rows as the source writes them
 */
public record Shape(
    TableId table,
    TableSchema schema,
    String definition,
    boolean logsOldRows,
    boolean upserts,
    @Nullable Mapping mapping)
    implements Serializable {
  /** A table that no rule applies to, and whose log identifies old rows and no more. */
  public static Shape of(TableId table, TableSchema schema, String definition) {
    return new Shape(table, schema, definition, schema.key().isEmpty(), false, null);
  }

  /**
   * The same table, where a change to a key replaces whatever row has it. With no key, rows are
   * only added.
   */
  public Shape withUpserts() {
    return new Shape(table, schema, definition, logsOldRows, !schema.key().isEmpty(), mapping);
  }

  /** The schema that the source writes. */
  public TableSchema input() {
    return mapping == null ? schema : mapping.input();
  }

  /**
   * Whether anything needs the values of a column of the input. If not, the source writes nulls.
   */
  public boolean reads(int column) {
    return mapping == null
        || mapping.outputs().stream()
            .anyMatch(output -> output.column() == column && output.mask() != Rules.Mask.NULLIFY)
        || mapping.filters().stream().anyMatch(filter -> filter.column() == column);
  }

  /** Whether the sinks get the values of a column of the input. If not, no error may show one. */
  public boolean shows(int column) {
    return mapping == null || mapping.outputs().contains(new Mapping.Output(column, null));
  }
}
