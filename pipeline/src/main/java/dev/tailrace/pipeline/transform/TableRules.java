package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.config.Rules;
import dev.tailrace.pipeline.config.TablePattern;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The entries of {@code tables:} that match any name of one table. A member also has those of its
 * merged table, and whatever hides a column of another member.
 *
 * @param shared how many of the first are for every sink
 */
record TableRules(Rules all, List<Rules.OfTables> entries, int shared) {
  // An entry that comes by way of a merged table does not name this one.
  private static final TablePattern ANY = new TablePattern("*.*");

  TableRules(Rules all, List<Rules.OfTables> entries) {
    this(all, entries, entries.size());
  }

  static TableRules of(Rules all, List<TableId> names, String defaultSchema) {
    List<TableId> merged = merged(all, names, defaultSchema);
    Function<Rules.OfTables, Stream<Rules.OfTables>> applying =
        entry ->
            matches(entry, names, defaultSchema)
                ? Stream.of(entry)
                : matches(entry, merged, defaultSchema)
                    ? Stream.of(
                        new Rules.OfTables(
                            ANY, entry.columns(), entry.only(), entry.where(), entry.newColumns()))
                    : (entry.hides()
                            && merged.stream()
                                .anyMatch(
                                    into ->
                                        all.merges().mayHave(into, entry.pattern(), defaultSchema)))
                        ? Stream.of(hiding(entry))
                        : Stream.empty();
    List<Rules.OfTables> shared = all.tables().stream().flatMap(applying).toList();
    return new TableRules(
        all,
        Stream.concat(shared.stream(), all.own().stream().flatMap(applying)).toList(),
        shared.size());
  }

  /** What tables of these names are merged into. */
  static List<TableId> merged(Rules all, List<TableId> names, String defaultSchema) {
    return names.stream()
        .flatMap(name -> all.merges().of(name, defaultSchema).stream())
        .map(Merges.Member::into)
        .toList();
  }

  private static Rules.OfTables hiding(Rules.OfTables entry) {
    Map<String, Rules.OfColumn> columns = new LinkedHashMap<>();
    entry
        .columns()
        .forEach(
            (name, rule) -> {
              if (rule.hides()) {
                columns.put(
                    name, new Rules.OfColumn(rule.drop(), rule.mask(), null, null, null, false));
              }
            });
    return new Rules.OfTables(ANY, columns, entry.only(), Map.of(), null);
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

  /** A sink's own entries may hold more than the shared ones, and never less. */
  boolean holdsNewColumns() {
    List<Rules.OfTables> common = entries.subList(0, shared);
    Optional<Boolean> asked =
        asksToHold(common)
            .or(() -> Optional.ofNullable(all.newColumns()).map(Rules.Admission.HOLD::equals));
    return asked.orElse(common.stream().anyMatch(Rules.OfTables::hides))
        || asksToHold(entries.subList(shared, entries.size())).orElse(asked.isEmpty() && hides());
  }

  private static Optional<Boolean> asksToHold(List<Rules.OfTables> some) {
    return some.stream()
        .flatMap(entry -> Stream.ofNullable(entry.newColumns()))
        .map(Rules.Admission.HOLD::equals)
        .reduce(Boolean::logicalOr);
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
