package dev.tailrace.sink.iceberg.schema;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.pipeline.contract.History;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * The columns that files are written and read with, as batches and as Iceberg have them.
 *
 * @param source how many of them are the source's. With history, its two come next, and then those
 *     that only ended rows have
 */
public record Columns(TableSchema rows, Schema schema, int source, boolean hasHistory) {
  /** A mirror's, as they follow from those that the table has. */
  public static Columns of(
      TableSchema source, @Nullable History history, @Nullable TableMetadata table) {
    if (history == null) {
      return plain(source, Schemas.forCopy(source, table));
    }
    Schema schema = Schemas.forHistory(source, history, table);
    List<ColumnSpec> columns = new ArrayList<>(history.extend(source).columns());
    schema.columns().stream().skip(columns.size()).map(Columns::spec).forEach(columns::add);
    return new Columns(new TableSchema(columns, source.key()), schema, source.size(), true);
  }

  /** All, under the names that other engines see. */
  public Columns asFields() {
    return plain(
        new TableSchema(
            IntStream.range(0, size())
                .mapToObj(i -> rows.column(i).named(schema.columns().get(i).name()))
                .toList(),
            rows.key()),
        schema);
  }

  public static Columns plain(TableSchema rows, Schema schema) {
    return new Columns(rows, schema, rows.size(), false);
  }

  /** Those of an earlier schema of the same table. */
  public Columns at(Schema earlier) {
    return plain(
        new TableSchema(
            earlier.columns().stream()
                .map(
                    field -> {
                      int place = place(field.fieldId());
                      return (place >= 0 && schema.columns().get(place).type().equals(field.type()))
                          ? rows.column(place).named(field.name())
                          : spec(field);
                    })
                .toList(),
            List.of()),
        earlier);
  }

  /** For rows that are only moved. */
  public static Columns of(Schema schema) {
    return plain(
        new TableSchema(schema.columns().stream().map(Columns::spec).toList(), List.of()), schema);
  }

  private static ColumnSpec spec(Types.NestedField field) {
    return ColumnSpec.of(field.name(), Schemas.dataType(field.type()));
  }

  public int size() {
    return rows.size();
  }

  public int id(int column) {
    return schema.columns().get(column).fieldId();
  }

  /** A field's place, or -1. */
  public int place(int id) {
    return IntStream.range(0, size()).filter(column -> id(column) == id).findFirst().orElse(-1);
  }

  /** Those that tell current rows apart. */
  public int[] identity() {
    return Arrays.stream(rows.identity()).filter(column -> column < source).toArray();
  }

  /** With history, the one that is null in a current row. */
  public int ended() {
    return source + 1;
  }

  public Columns only(int... chosen) {
    return plain(
        new TableSchema(Arrays.stream(chosen).mapToObj(rows::column).toList(), List.of()),
        new Schema(Arrays.stream(chosen).mapToObj(schema.columns()::get).toList()));
  }

  /** Those that a writer's batches have. */
  public Columns sent() {
    return hasHistory ? only(IntStream.rangeClosed(0, ended()).toArray()) : this;
  }

  public Columns with(List<Types.NestedField> more) {
    return new Columns(
        new TableSchema(
            Stream.concat(rows.columns().stream(), more.stream().map(Columns::spec)).toList(),
            rows.key()),
        new Schema(Stream.concat(schema.columns().stream(), more.stream()).toList()),
        source,
        hasHistory);
  }

  /** As files are written. */
  public List<ParquetField> storedFields() {
    return Schemas.parquet(
        new TableSchema(rows.columns().stream().map(TextTimes::stored).toList(), List.of()),
        schema);
  }

  /** As files are read. */
  public List<ParquetField> fields() {
    return Schemas.parquet(rows, schema);
  }

  /** Whether a file is known to have no current row. */
  public boolean isEnded(DataFile file) {
    return hasHistory && Long.valueOf(0).equals(nullsInEnded(file));
  }

  /** Whether a file is known to have no other. */
  public boolean isCurrent(DataFile file) {
    return !hasHistory || Long.valueOf(file.recordCount()).equals(nullsInEnded(file));
  }

  private @Nullable Long nullsInEnded(DataFile file) {
    return file.nullValueCounts() == null ? null : file.nullValueCounts().get(id(ended()));
  }
}
