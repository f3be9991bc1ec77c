package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import java.io.Serializable;

/**
 * What a table is, as far as its mirror is concerned. While the shape stays equal, the log tells of
 * every change to the rows.
 *
 * @param definition the source's own account of the table, which only the source reads
 */
public record Shape(TableId table, TableSchema schema, String definition) implements Serializable {}
