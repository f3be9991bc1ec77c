package dev.tailrace.source.mysql;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.pipeline.contract.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Follows a {@link ChildIndex} through an ALTER TABLE that leaves its keys and their values alone.
 */
final class IndexEdits {
  private static final Pattern DROPS_A_KEY =
      Pattern.compile("(?is)DROP (?:FOREIGN KEY|CONSTRAINT) (.+)");

  private IndexEdits() {}

  /**
   * None if the index must be filled again.
   *
   * @param shapes says what the rules make of the later columns
   */
  static Optional<ChildIndex> apply(
      ChildIndex index,
      LoggedStatement statement,
      LogAddress at,
      Function<Definition, Shape> shapes) {
    ChildIndex.Layout layout = index.lastLayout();
    ColumnEdits edits = new ColumnEdits(layout.definition().names());
    List<ColumnEdits.Life> before = edits.columns();
    if (!edits.apply(statement, index.table()) || edits.hasCascaded()) {
      return Optional.empty();
    }
    List<ColumnEdits.Life> after = edits.columns();
    List<ChildIndex.Slot> slots = new ArrayList<>(index.slots());
    List<Integer> places = new ArrayList<>();
    for (int i = 0; i < slots.size(); i++) {
      int old = layout.places().get(i);
      int place = old < 0 ? -1 : after.indexOf(before.get(old));
      ChildIndex.Slot slot = slots.get(i);
      boolean identifies = slot.links() || index.key().isEmpty() || index.key().contains(i);
      if (old >= 0 && !keeps(slot, identifies, place < 0 ? null : after.get(place))) {
        return Optional.empty();
      }
      places.add(place);
    }
    List<Definition.Attribute> columns = new ArrayList<>();
    for (ColumnEdits.Life column : after) {
      if (layout.cascades() && column.declaration.stream().anyMatch("AS"::equalsIgnoreCase)) {
        return Optional.empty();
      }
      Optional<Definition.Attribute> attribute =
          column.origin >= 0
              ? Optional.of(layout.definition().attributes().get(column.origin).named(column.name))
              : declared(column);
      if (index.whole() && column.origin < 0 && (attribute.isEmpty() || index.key().isEmpty())) {
        return Optional.empty();
      }
      columns.add(attribute.orElseGet(() -> untyped(column.name, "blob")));
    }
    Definition definition = Definition.of(columns, List.of(), false, layout.definition().traits());
    for (int place = 0; index.whole() && place < after.size(); place++) {
      if (after.get(place).origin < 0 && shapes.apply(definition).anyShows(place)) {
        slots.add(
            new ChildIndex.Slot(
                columns.get(place),
                ChildIndex.Form.VALUE,
                null,
                false,
                false,
                ChildIndex.origin(index.table(), at.position(), place)));
        places.add(place);
      }
    }
    return Optional.of(
        index.altered(
            slots, new ChildIndex.Layout(at, definition, places, keys(layout, statement))));
  }

  /** Should the other values have changed, the mirrors are copied again, which fills it anew. */
  private static boolean keeps(
      ChildIndex.Slot slot, boolean identifies, ColumnEdits.@Nullable Life column) {
    if (column == null) {
      return !identifies;
    }
    if (slot.links() && !column.name.equalsIgnoreCase(slot.column().name())) {
      return false;
    }
    return column.redefinitions == 0
        || (!identifies
            && declared(column)
                .filter(
                    now ->
                        now.isStoredLike(slot.column())
                            && (!now.type().equals("decimal")
                                || now.length() == slot.column().length()))
                .isPresent());
  }

  /** Text is stored as its bytes and a label as its number, so neither needs more than its type. */
  private static Optional<Definition.Attribute> declared(ColumnEdits.Life column) {
    String type = column.declaration.isEmpty() ? "" : ColumnEdits.fold(column.declaration.get(0));
    return type.matches("enum|set")
        ? Optional.of(untyped(column.name, type))
        : Declarations.read(column.name, column.declaration, () -> Optional.of("utf8mb4"));
  }

  private static Definition.Attribute untyped(String name, String type) {
    return new Definition.Attribute(name, type, type, null, 0, 0, true, "", null);
  }

  private static List<ForeignKey> keys(ChildIndex.Layout layout, LoggedStatement statement) {
    Set<String> dropped =
        statement.clauses().stream()
            .map(clause -> DROPS_A_KEY.matcher(String.join(" ", clause)))
            .filter(Matcher::matches)
            .map(clause -> ColumnEdits.fold(SqlText.unquoted(clause.group(1))))
            .collect(toSet());
    return layout.keys().stream()
        .map(key -> dropped.contains(ColumnEdits.fold(key.name())) ? key.dropped() : key)
        .toList();
  }
}
