package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.contract.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Decides what the {@link ChildIndex} of each table must have, by one reading of the catalog. */
final class IndexPlans {
  private final Catalog.Reading catalog;
  private final Rules rules;
  private final Predicate<TableId> wantsWholeRows;
  private final Set<TableId> needed = new HashSet<>();

  // By table, the columns that a foreign key has, on either side.
  private final Map<TableId, Set<String>> linking = new HashMap<>();

  IndexPlans(Catalog.Reading catalog, Rules rules, Predicate<TableId> wantsWholeRows) {
    this.catalog = catalog;
    this.rules = rules;
    this.wantsWholeRows = wantsWholeRows;
    Stream.concat(catalog.scan().tables().stream(), catalog.scan().held().keySet().stream())
        .filter(id -> !table(id).cascades.isEmpty() && !catalog.scan().refreshed().containsKey(id))
        .forEach(id -> needed.addAll(Catalog.withParents(id, catalog.tables())));
    needed.retainAll(catalog.tables().keySet());
    for (TableId child : needed) {
      for (ForeignKey key : table(child).cascades) {
        linking.computeIfAbsent(child, none -> new HashSet<>()).addAll(key.columns());
        linking.computeIfAbsent(key.parent(), none -> new HashSet<>()).addAll(key.referenced());
      }
    }
  }

  private CatalogTable table(TableId id) {
    return requireNonNull(catalog.tables().get(id));
  }

  boolean needs(TableId id) {
    return needed.contains(id);
  }

  /** An empty one for a table that is needed, with no id yet. */
  ChildIndex plan(TableId id, LogAddress since, Secrecy secrecy) {
    CatalogTable table = table(id);
    Definition definition = table.definition(false);
    Shape shape = catalog.scan().shapes().get(id);
    boolean child = !table.cascades.isEmpty();
    boolean whole =
        child
            && shape != null
            && (wantsWholeRows.test(id)
                || definition.key().isEmpty()
                || !shape.filters().isEmpty());
    Set<String> inputs =
        table.generations().values().stream()
            .flatMap(generation -> generation.inputs().stream())
            .collect(toSet());
    boolean showsItsTime =
        table.columns.stream().anyMatch(column -> column.extra().endsWith("row start"));
    List<ChildIndex.Slot> slots = new ArrayList<>();
    List<Integer> places = new ArrayList<>();
    List<Integer> key = new ArrayList<>();
    for (int place = 0; place < table.columns.size(); place++) {
      Definition.Attribute column = table.columns.get(place);
      boolean links = linking.getOrDefault(id, Set.of()).contains(ColumnEdits.fold(column.name()));
      boolean inKey = child && definition.key().contains(column.name());
      boolean feeds = showsItsTime || inputs.contains(column.name());
      if (inKey) {
        key.add(slots.size());
      }
      ChildIndex.Form form = form(id, place);
      String collation =
          ColumnType.of(column)
              .filter(ColumnType::isText)
              .map(any -> table.collations.get(column.name()))
              .orElse(null);
      if (links || inKey || (whole && requireNonNull(shape).reads(place))) {
        slots.add(new ChildIndex.Slot(column, form, collation, links, feeds, null));
        places.add(place);
      }
      boolean digests = links && isMatchedByDigest(id, place, new HashSet<>());
      if (links && (collation != null || (digests && form != ChildIndex.Form.DIGEST))) {
        slots.add(
            new ChildIndex.Slot(
                column,
                digests ? ChildIndex.Form.MATCH_DIGEST : ChildIndex.Form.MATCH,
                collation,
                true,
                feeds,
                null));
        places.add(place);
      }
    }
    return new ChildIndex(
        ChildIndex.VERSION,
        0,
        id,
        since,
        since,
        false,
        null,
        slots,
        key,
        whole,
        slots.stream().allMatch(slot -> slot.form().isClear()) ? null : secrecy.fingerprint(),
        List.of(new ChildIndex.Layout(since, definition, places, table.cascades)));
  }

  /** No row of a table that is only a parent is stored. One that no sink gets may have anything. */
  private ChildIndex.Form form(TableId id, int place) {
    Shape shape = catalog.scan().shapes().get(id);
    if (table(id).cascades.isEmpty() || (shape == null ? !rules.guards() : shape.anyShows(place))) {
      return ChildIndex.Form.VALUE;
    }
    boolean wanted = shape != null && rules.secret() != null && shape.needsValues(place);
    return wanted ? ChildIndex.Form.SEALED : ChildIndex.Form.DIGEST;
  }

  /** So it is if the column is hidden, or one that it refers to. */
  private boolean isMatchedByDigest(TableId id, int place, Set<List<Object>> seen) {
    if (place < 0 || !seen.add(List.of(id, place))) {
      return false;
    }
    String name = ColumnEdits.fold(table(id).columns.get(place).name());
    return form(id, place) != ChildIndex.Form.VALUE
        || table(id).cascades.stream()
            .filter(key -> key.columns().contains(name) && needs(key.parent()))
            .anyMatch(
                key ->
                    isMatchedByDigest(
                        key.parent(),
                        place(key.parent(), key.referenced().get(key.columns().indexOf(name))),
                        seen));
  }

  private int place(TableId id, String column) {
    return table(id).names().stream()
        .map(ColumnEdits::fold)
        .toList()
        .indexOf(ColumnEdits.fold(column));
  }

  /** Whether an index has in the clear what the rules now hide. */
  boolean exposes(ChildIndex index) {
    ChildIndex.Layout layout = index.lastLayout();
    return needs(index.table())
        && layout.cascades()
        && IntStream.range(0, index.slots().size())
            .filter(
                slot -> index.slots().get(slot).form().isClear() && layout.places().get(slot) >= 0)
            .map(
                slot ->
                    place(
                        index.table(), layout.definition().names().get(layout.places().get(slot))))
            .anyMatch(place -> place >= 0 && form(index.table(), place) != ChildIndex.Form.VALUE);
  }

  /** Whether an index has all that a plan asks for. */
  static boolean serves(ChildIndex index, ChildIndex plan) {
    ChildIndex.Layout has = index.lastLayout();
    ChildIndex.Layout wants = plan.lastLayout();
    return index.end() == null
        && (index.whole() || !plan.whole())
        && Objects.equals(index.secret(), plan.secret())
        && has.definition().names().equals(wants.definition().names())
        && has.keys().stream().filter(ForeignKey::acts).toList().equals(wants.keys())
        && IntStream.range(0, plan.slots().size())
            .allMatch(
                wanted ->
                    IntStream.range(0, index.slots().size())
                        .anyMatch(
                            own ->
                                has.places().get(own).equals(wants.places().get(wanted))
                                    && index.slots().get(own).equals(plan.slots().get(wanted))));
  }
}
