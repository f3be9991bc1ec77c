package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Rules;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The entries of {@code tables:} that match any name of one table. */
record TableRules(Rules all, List<Rules.OfTables> entries) {
  static TableRules of(Rules all, List<TableId> names, String defaultSchema) {
    return new TableRules(
        all, all.tables().stream().filter(entry -> matches(entry, names, defaultSchema)).toList());
  }

  /**
   * Each name is tried alone, so that no other table, of a closer spelling, can take a rule away.
   */
  static boolean matches(Rules.OfTables entry, List<TableId> names, String defaultSchema) {
    return names.stream()
        .anyMatch(name -> !entry.pattern().select(List.of(name), defaultSchema).isEmpty());
  }

  boolean hides() {
    return entries.stream().anyMatch(Rules.OfTables::hides);
  }

  boolean hasOnly() {
    return entries.stream().anyMatch(entry -> entry.only() != null);
  }

  boolean namesTheTable() {
    return entries.stream().anyMatch(entry -> entry.pattern().isName());
  }

  boolean holdsNewColumns() {
    List<Rules.Admission> own =
        entries.stream().flatMap(entry -> Stream.ofNullable(entry.newColumns())).toList();
    return !own.isEmpty()
        ? own.contains(Rules.Admission.HOLD)
        : all.newColumns() == null ? hides() : all.newColumns() == Rules.Admission.HOLD;
  }

  boolean needsColumns() {
    return !entries.isEmpty() || holdsNewColumns();
  }

  /**
   * The rules for a column that has had these names. Any letter case matches, since hiding too much
   * is safe.
   */
  List<Rules.OfColumn> of(List<String> names) {
    return entries.stream()
        .flatMap(entry -> entry.columns().entrySet().stream())
        .filter(rule -> names.stream().anyMatch(rule.getKey()::equalsIgnoreCase))
        .map(Map.Entry::getValue)
        .toList();
  }

  /** Whether a rule drops or masks a column that has had these names. */
  boolean masks(List<String> names) {
    return of(names).stream().anyMatch(Rules.OfColumn::hides);
  }

  /** The same, or an {@code only} leaves it out. */
  boolean hides(List<String> names, Collection<String> everyName) {
    return masks(names) || !lists(names, everyName);
  }

  /** Whether a column's values are kept from the sinks, by a rule or for now. */
  boolean withholds(Lineage.Column column, Collection<String> everyName) {
    return column.hold() != null || hides(column.names(), everyName);
  }

  /** The same column, with those of its doubts open that these rules do not answer. */
  Lineage.Column answer(Lineage.Column column, Collection<String> everyName) {
    boolean hidden = hides(column.names(), everyName);
    boolean named = hasOnly() || !of(column.names()).isEmpty();
    return column.withDoubts(
        column.doubts().stream()
            .map(
                doubt ->
                    doubt.state() == Lineage.Doubt.State.ACCEPTED
                        ? doubt
                        : doubt.in(
                            (hidden || (named && doubt.anyRuleEnds()))
                                ? Lineage.Doubt.State.RULED
                                : Lineage.Doubt.State.OPEN))
            .toList());
  }

  /**
   * Whether every {@code only} lists a column that has had these names.
   *
   * @param everyName those of all columns; one spelled just as typed hides those that differ in
   *     case
   */
  boolean lists(List<String> names, Collection<String> everyName) {
    return entries.stream()
        .flatMap(entry -> Stream.ofNullable(entry.only()))
        .allMatch(
            only ->
                only.stream()
                    .anyMatch(
                        typed ->
                            everyName.contains(typed)
                                ? names.contains(typed)
                                : names.stream().anyMatch(typed::equalsIgnoreCase)));
  }
}
