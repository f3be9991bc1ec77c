package dev.tailrace.sink.iceberg.schema;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Mode;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;

/**
 * A table's schema after an {@link Evolution}. A column keeps its id unless it becomes text, so no
 * file need change. The same inputs always give the same ids.
 */
public final class EvolvedTable {
  private EvolvedTable() {}

  public static TableMetadata of(Evolution source, TableMetadata base, boolean keepsColumns) {
    Evolution evolution = FieldNames.of(source, base);
    List<Types.NestedField> all = new ArrayList<>(base.schema().columns());

    List<String> present = all.stream().map(Types.NestedField::name).toList();
    for (Evolution.Edit edit :
        evolution.edits(present, keepsColumns ? Mode.CHANGELOG : Mode.MIRROR, name -> name)) {
      String from = edit.from();
      String to = edit.to();
      if (to == null) {
        all.removeIf(field -> field.name().equals(from));
      } else {
        all.replaceAll(
            field ->
                field.name().equals(from)
                    ? Types.NestedField.from(field).withName(to).build()
                    : field);
      }
    }
    AtomicInteger lastId = new AtomicInteger(base.lastColumnId());
    List<Types.NestedField> later = new ArrayList<>();
    for (int i = 0; i < evolution.to().size(); i++) {
      ColumnSpec column = evolution.to().column(i);
      ColumnSpec origin = evolution.origin(i);
      String name = column.name();
      int place = all.stream().map(Types.NestedField::name).toList().indexOf(name);
      if (origin == null) {
        all.add(
            Types.NestedField.optional(
                lastId.incrementAndGet(), name, Schemas.type(column, lastId::incrementAndGet)));
      } else if (!origin.type().equals(column.type()) || evolution.convertsInLake(i)) {
        all.set(
            place,
            Types.NestedField.from(all.get(place))
                .withId(
                    evolution.convertsInLake(i)
                        ? lastId.incrementAndGet()
                        : all.get(place).fieldId())
                .ofType(Schemas.type(column, lastId::incrementAndGet))
                .build());
      }
      later.add(all.get(origin == null ? all.size() - 1 : place));
    }
    Schema whole =
        keepsColumns ? Schemas.schema(all, Set.of()) : Schemas.keyed(evolution.to(), later);
    Arrangement.requireSources(base, whole);
    return Schemas.with(base, whole);
  }
}
