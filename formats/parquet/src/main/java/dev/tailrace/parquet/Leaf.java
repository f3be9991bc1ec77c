package dev.tailrace.parquet;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A plain value of a file's schema, at any depth. Each has one chunk in each row group.
 *
 * @param fields from the table's column down to the value
 * @param places of each of those among its siblings
 */
record Leaf(List<ParquetField> fields, List<Integer> places) {
  /** In the order of the file. */
  static List<Leaf> of(List<ParquetField> columns) {
    return new Leaf(List.of(), List.of()).below(columns).toList();
  }

  private Stream<Leaf> below(List<ParquetField> children) {
    return IntStream.range(0, children.size())
        .boxed()
        .flatMap(
            place -> {
              ParquetField child = children.get(place);
              Leaf next = new Leaf(plus(fields, child), plus(places, place));
              return child.children().isEmpty() ? Stream.of(next) : next.below(child.children());
            });
  }

  private static <T> List<T> plus(List<T> list, T last) {
    return Stream.concat(list.stream(), Stream.of(last)).toList();
  }

  ParquetField value() {
    return fields.get(fields.size() - 1);
  }

  /** The largest repetition level: how many lists, vectors and maps it is in. */
  int repetitions() {
    return (int) fields.stream().filter(ParquetField::repeats).count();
  }

  /** The definition level of a value that is there. */
  int valueLevel() {
    return repetitions() + (int) fields.stream().filter(field -> !field.required()).count();
  }

  List<String> path() {
    List<String> names = new ArrayList<>();
    for (ParquetField field : fields) {
      names.add(field.name());
      if (field.repeats()) {
        names.add(field.repeatedName());
      }
    }
    return names;
  }

  /** The cells of each of {@link #fields}, among a table's columns. */
  Column[] cells(List<Column> table) {
    Column[] cells = new Column[fields.size()];
    List<Column> siblings = table;
    for (int depth = 0; depth < cells.length; depth++) {
      Column column = siblings.get(places.get(depth));
      cells[depth] = column;
      siblings = (column.type().kind() == Kind.MAP ? column.elements() : column).children();
    }
    return cells;
  }
}
