package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.pipeline.contract.Evolution;
import dev.tailrace.pipeline.contract.Mode;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types;

/**
 * A table's schema after an {@link Evolution}. A column keeps its id unless it becomes text, so no
 * file need change. The same inputs always give the same ids.
 */
final class EvolvedTable {
  private EvolvedTable() {}

  static TableMetadata of(Evolution evolution, TableMetadata base, LakeTable table) {
    // Earlier rows keep their values in a column that is dropped.
    boolean keepsColumns = table.isChangelog() || table.past != null;
    Map<String, Types.NestedField> fields = new LinkedHashMap<>();
    base.schema().columns().forEach(field -> fields.put(field.name(), field));
    List<Types.NestedField> all = new ArrayList<>(fields.values());
    for (Evolution.Edit edit :
        evolution.edits(
            fields.keySet(), keepsColumns ? Mode.CHANGELOG : Mode.MIRROR, name -> name)) {
      all.removeIf(field -> field.name().equals(edit.from()) && edit.to() == null);
      all.replaceAll(
          field ->
              field.name().equals(edit.from())
                  ? Types.NestedField.from(field).withName(edit.to()).build()
                  : field);
    }
    AtomicInteger lastId = new AtomicInteger(base.lastColumnId());
    List<Types.NestedField> later = new ArrayList<>();
    for (int i = 0; i < evolution.to().size(); i++) {
      ColumnSpec column = evolution.to().column(i);
      ColumnSpec origin = evolution.origin(i);
      int place = all.stream().map(Types.NestedField::name).toList().indexOf(column.name());
      if (origin == null) {
        all.add(
            Types.NestedField.optional(
                lastId.incrementAndGet(),
                column.name(),
                Schemas.type(column, lastId::incrementAndGet)));
      } else if (!origin.type().equals(column.type())) {
        all.set(
            place,
            Types.NestedField.from(all.get(place))
                .withId(evolution.prints(i) ? lastId.incrementAndGet() : all.get(place).fieldId())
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
