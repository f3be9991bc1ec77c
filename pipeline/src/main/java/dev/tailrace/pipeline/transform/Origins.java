package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.config.Rules;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Follows values into a table: from its own earlier columns, from the table whose name it takes,
 * with partitions that come and go, and into generated and inherited columns. Known origins give it
 * their rules. An origin that may be hidden, and that no rule covers, raises a doubt.
 */
final class Origins {
  private final Rules rules;
  private final KnownTables known;
  private final String defaultSchema;
  private final UnseenStays unseen;

  Origins(Rules rules, KnownTables known, String defaultSchema) {
    this.rules = rules;
    this.known = known;
    this.defaultSchema = defaultSchema;
    this.unseen = new UnseenStays(this, known);
  }

  TableRules rulesOf(Lineage.Table table) {
    return TableRules.of(rules, table.names(), defaultSchema);
  }

  private boolean hasRulesOf(Lineage.Table table, Lineage.Table other) {
    return rulesOf(table).entries().containsAll(rulesOf(other).entries());
  }

  /** It takes no names that it does not need, since a daily job brings a new one each day. */
  Lineage.Table withRulesOf(Lineage.Table table, Lineage.Table other) {
    return hasRulesOf(table, other) ? table : table.alias(other.names());
  }

  /** Whether the config has its very name. */
  boolean isNamed(SourceTable source) {
    return source.named()
        || TableRules.of(rules, List.of(source.name()), defaultSchema).namesTheTable();
  }

  /** Whether anything of it is hidden, or may have to be. */
  boolean hides(Lineage.Table table) {
    return rulesOf(table).hides()
        || table.allDoubts().stream().anyMatch(doubt -> doubt.state() == Lineage.Doubt.State.OPEN)
        || table.columns().stream().anyMatch(column -> column.hold() != null);
  }

  /**
   * The lineage of a table as the catalog has it.
   *
   * @param explained see {@link NameMatch#of}
   */
  Lineage.Table trace(SourceTable source, Set<String> explained) {
    Lineage.Table same = known.byId(source.id());
    Lineage.Table table = renamed(source, same, explained);
    for (Lineage.Table parent : known.parentsOf(source.id())) {
      // A sink that was down may still list a table that has long been on its own.
      boolean takenOver = same != null && !same.absent() && hasRulesOf(same, parent);
      if (!takenOver && (!rulesOf(parent).entries().isEmpty() || hides(parent))) {
        table = absorb(table, withColumns(parent, source.columns()));
      }
    }
    for (SourceTable.Partition partition : arrived(source, same)) {
      table = attach(table, source, partition, same);
    }
    table = unseen.ofTable(table, source, same);
    if (source.query() != null && rules.hides()) {
      // Accepting it says nothing of what later rules hide.
      String hiding =
          new Masks(rules.secret())
              .digest(rules.entries().stream().filter(Rules.OfTables::hides).toList().toString());
      table =
          table.doubt(
              List.of(
                  Lineage.Doubt.of(
                      "query " + source.query() + " " + hiding,
                      "it takes its rows from other tables, so it may show values that the rules hide there")));
    }
    table = answered(doubtGenerated(doubtInherited(table, source), source, same));
    return table.withPartitions(partitions(source, same));
  }

  /** Its own history, and that of the table whose name it has taken. */
  private Lineage.Table renamed(
      SourceTable source, Lineage.@Nullable Table same, Set<String> explained) {
    Lineage.Table former =
        Optional.ofNullable(known.byName(source.name()))
            .filter(other -> !other.id().equals(source.id()))
            .orElse(null);
    Lineage.Table earlier = same != null ? same : former;
    List<TableId> names =
        Lineage.then(
            Lineage.then(
                former == null
                    ? List.of()
                    : former.names().subList(0, former.names().indexOf(source.name()) + 1),
                same == null ? List.of() : same.names()),
            List.of(source.name()));
    TableRules own = TableRules.of(rules, names, defaultSchema);
    boolean isNew =
        rules.holdsNewTables()
            && !isNamed(source)
            && (earlier == null ? known.sealed() : earlier.held());
    List<Lineage.Column> siblings = ofSiblings(source, earlier);
    // A new member joins its merged table, and only a column that no other member has is new.
    boolean held = isNew && (siblings.isEmpty() || rules.newTables() != null);
    Lineage.Table before =
        same != null ? same : Lineage.Table.named(source.id(), source.name(), held);
    NameMatch match =
        source.numbers().contains(0)
            ? NameMatch.of(source, before, explained, own)
            : new NameMatch(source.columns(), before.columns(), List.of());
    return new Lineage.Table(
        source.id(),
        names,
        held,
        ColumnHistory.after(
            match.numbered(),
            (isNew && !held)
                ? match.known().stream()
                    .map(
                        column ->
                            siblings.stream().anyMatch(other -> other.name().equals(column.name()))
                                ? column
                                : column.asNew())
                    .toList()
                : match.known(),
            Stream.concat(
                    Stream.ofNullable(former).flatMap(table -> table.columns().stream()),
                    siblings.stream())
                .toList(),
            held,
            own),
        Lineage.Doubt.union(earlier == null ? List.of() : earlier.allDoubts(), match.doubts()),
        null,
        null,
        false);
  }

  /**
   * What the other members of its merged table tell of the columns that are new to this one: all
   * the names that those have had, and whether any member has them accepted.
   */
  private List<Lineage.Column> ofSiblings(SourceTable source, Lineage.@Nullable Table earlier) {
    List<String> had =
        (earlier == null || earlier.held())
            ? List.of()
            : earlier.live().stream().map(Lineage.Column::name).toList();
    Optional<Merges.Member> member = rules.merges().of(source.name(), defaultSchema);
    if (member.isEmpty()
        || !known.sealed()
        || !rules.guards()
        || (earlier != null && had.containsAll(source.columnNames()))) {
      return List.of();
    }
    Map<String, Lineage.Column> columns = new LinkedHashMap<>();
    known
        .present()
        .filter(
            other ->
                other.hold() == null
                    && !other.id().equals(source.id())
                    && rules.merges().into(other.name(), defaultSchema).equals(member.get().into()))
        .flatMap(
            other ->
                (other.columns().isEmpty() && had.isEmpty())
                    ? source.columnNames().stream()
                        .map(name -> new Lineage.Column(0, List.of(name), false, true, List.of()))
                    : other.live().stream())
        .filter(
            column ->
                had.isEmpty()
                    || (!had.contains(column.name())
                        && source.columnNames().contains(column.name())))
        .forEach(
            column ->
                columns.merge(
                    column.name(),
                    column,
                    (one, other) -> one.held() ? other.alias(one) : one.alias(other)));
    return List.copyOf(columns.values());
  }

  /** What an earlier account of some rows says of the columns that they have now. */
  private Lineage.Table withColumns(Lineage.Table earlier, List<SourceTable.Column> present) {
    return answered(
        earlier.withColumns(
            ColumnHistory.after(present, earlier.columns(), List.of(), false, rulesOf(earlier))));
  }

  /** The partitions that it did not have, or not all along, when it was last seen. */
  private static List<SourceTable.Partition> arrived(
      SourceTable source, Lineage.@Nullable Table same) {
    Map<String, Lineage.Partition> before =
        (same == null || same.partitions() == null) ? Map.of() : same.partitions();
    return Stream.ofNullable(source.partitions())
        .flatMap(List::stream)
        .filter(
            partition ->
                !before.containsKey(partition.id())
                    || !before.get(partition.id()).attachment().equals(partition.attachment()))
        .toList();
  }

  private Lineage.Table attach(
      Lineage.Table table,
      SourceTable source,
      SourceTable.Partition partition,
      Lineage.@Nullable Table same) {
    boolean seenBefore = same != null && same.partitions() != null;
    List<Lineage.Table> accounts = known.accountsOf(partition.id());
    Lineage.Table result = table;
    if (seenBefore && !partition.madeForIt()) {
      result = unseen.ofPartition(table, partition.id() + partition.attachment(), partition.name());
      accounts =
          accounts.isEmpty()
              ? List.of(Lineage.Table.named(partition.id(), partition.name(), false))
              : accounts;
    }
    List<SourceTable.Column> columns =
        source.columns().stream()
            .map(
                column ->
                    new SourceTable.Column(
                        column.name(),
                        partition.numbers().getOrDefault(column.name(), column.number()),
                        null))
            .toList();
    for (Lineage.Table account : accounts) {
      // A record of version 1 lists no partitions, but has the names of those that it took in.
      boolean takenIn =
          same != null && same.doubts() == null && same.names().contains(account.name());
      if (hides(account) && !takenIn) {
        result = absorb(result, withColumns(account, columns));
      }
    }
    return result;
  }

  /**
   * A table that has taken in the rows of another, whose present columns have the same names. It
   * gets their rules, and a doubt wherever those would not be enough.
   */
  private Lineage.Table absorb(Lineage.Table into, Lineage.Table from) {
    TableRules theirs = rulesOf(from);
    List<String> theirNames = from.columnNames();
    Lineage.Table both = withRulesOf(into, from).doubt(from.allDoubts());
    Map<String, Lineage.Column> arriving =
        from.live().stream()
            .collect(toMap(Lineage.Column::name, each -> each, (one, other) -> other));
    return both.mapColumns(
        column -> {
          Lineage.Column origin = column.live() ? arriving.get(column.name()) : null;
          return origin == null
              ? column
              : flow(
                  origin,
                  theirs.withholds(origin, theirNames),
                  column,
                  both,
                  cameWith(from, "from " + from.id()));
        });
  }

  /** A column of a table after it has got the values of another. */
  Lineage.Column flow(
      Lineage.Column origin,
      boolean withheld,
      Lineage.Column column,
      Lineage.Table table,
      Lineage.Doubt otherwise) {
    TableRules own = rulesOf(table);
    List<String> everyName = Lineage.then(table.columnNames(), origin.names());
    Lineage.Column both = own.answer(column.alias(origin), everyName);
    // Being held as new is not enough, since `new_columns: include` would end that.
    boolean covered =
        own.withholds(new Lineage.Column(0, both.names(), false, true, both.doubts()), everyName);
    return (withheld && !covered && !(origin.held() && both.held())) ? both.doubt(otherwise) : both;
  }

  static Lineage.Doubt cameWith(Lineage.Table from, String id) {
    return Lineage.Doubt.of(
        id, "it has values from " + from.name() + ", where they are hidden or held");
  }

  static Lineage.Doubt renamed(String from, String to) {
    return Lineage.Doubt.of(
        "renamed " + from + " " + to,
        "it may have the values of the hidden " + Exposures.column(from));
  }

  /** A query of a parent shows its children's rows too, so a rule for it is meant for them. */
  private Lineage.Table doubtInherited(Lineage.Table table, SourceTable source) {
    Lineage.Table result = table;
    for (SourceTable ancestor : source.ancestors()) {
      result =
          doubtNamesakes(
              result,
              trace(ancestor, Set.of()),
              new Lineage.Doubt(
                  "inherited " + ancestor.name(),
                  "it is inherited from " + ancestor.name() + ", where it is hidden or held",
                  true,
                  Lineage.Doubt.State.OPEN));
    }
    return result;
  }

  /** Doubts each column that has had a name under which another table withholds one. */
  Lineage.Table doubtNamesakes(Lineage.Table table, Lineage.Table other, Lineage.Doubt doubt) {
    TableRules theirs = rulesOf(other);
    List<String> everyName = other.columnNames();
    TableRules own = rulesOf(table);
    return table.mapColumns(
        column -> {
          List<Lineage.Column> namesakes =
              other.live().stream().filter(each -> column.names().contains(each.name())).toList();
          boolean ruled =
              theirs.masks(column.names())
                  || namesakes.stream().anyMatch(each -> theirs.hides(each.names(), everyName));
          boolean withheld = ruled || namesakes.stream().anyMatch(each -> each.hold() != null);
          return (column.live() && withheld && !own.hides(column.names(), table.columnNames()))
              ? column.doubt(ruled ? doubt : doubt.whileHeld())
              : column;
        });
  }

  /** One generated column may read another, in any order, so this goes on until nothing changes. */
  private Lineage.Table doubtGenerated(
      Lineage.Table table, SourceTable source, Lineage.@Nullable Table same) {
    Lineage.Table result = answered(table);
    for (SourceTable.Column column : source.columns()) {
      SourceTable.Generation generation = column.generation();
      if (generation != null) {
        result = computed(result, column.name(), generation, wasAltered(column, source, same));
      }
    }
    return answered(result).equals(table) ? table : doubtGenerated(answered(result), source, same);
  }

  private static boolean wasAltered(
      SourceTable.Column column, SourceTable source, Lineage.@Nullable Table same) {
    return same != null
        && same.marks() != null
        && source.renewals() != null
        && same.live().stream().anyMatch(old -> old.number() == column.number())
        && !same.marks().contains(source.renewals().marks().getOrDefault(column.name(), ""));
  }

  /** A table after one of its columns has been filled from others. */
  private Lineage.Table computed(
      Lineage.Table table, String name, SourceTable.Generation generation, boolean altered) {
    TableRules own = rulesOf(table);
    List<String> everyName = table.columnNames();
    Lineage.Table result = table;
    for (Lineage.Column input : table.live()) {
      if (generation.inputs().contains(input.name())
          && !input.name().equals(name)
          && own.withholds(input, everyName)) {
        Lineage.Doubt doubt =
            computedFrom(input.name(), generation.digest() + " " + input.number(), altered);
        Lineage.Doubt raised = own.hides(input.names(), everyName) ? doubt : doubt.whileHeld();
        result =
            result.mapColumns(
                column ->
                    (column.live() && column.name().equals(name)) ? column.doubt(raised) : column);
      }
    }
    return result;
  }

  /**
   * @param altered whether the column has got a new expression, for which its rules were not meant
   */
  static Lineage.Doubt computedFrom(String input, String cause, boolean altered) {
    return new Lineage.Doubt(
        "computed " + cause,
        "it is computed from the hidden " + Exposures.column(input),
        !altered,
        Lineage.Doubt.State.OPEN);
  }

  Lineage.Table answered(Lineage.Table table) {
    TableRules own = rulesOf(table);
    List<String> everyName = table.columnNames();
    return table.mapColumns(
        column -> column.doubts().isEmpty() ? column : own.answer(column, everyName));
  }

  private static @Nullable Map<String, Lineage.Partition> partitions(
      SourceTable source, Lineage.@Nullable Table same) {
    if (source.partitions() == null) {
      return null;
    }
    Map<String, Lineage.Partition> all =
        new TreeMap<>((same == null || same.partitions() == null) ? Map.of() : same.partitions());
    int last = source.numbers().stream().mapToInt(number -> number).max().orElse(0);
    for (SourceTable.Partition partition : source.partitions()) {
      Map<Integer, Integer> numbers = new TreeMap<>();
      source.columns().stream()
          .filter(column -> partition.numbers().containsKey(column.name()))
          .forEach(
              column ->
                  numbers.put(
                      column.number(), requireNonNull(partition.numbers().get(column.name()))));
      all.put(partition.id(), new Lineage.Partition(partition.attachment(), last, numbers));
    }
    return all;
  }

  /**
   * The same for the log's account of a table, under a name that the catalog may no longer have.
   *
   * @param partitions the log's accounts of the partitions that its rows were written to
   */
  Lineage.Table logged(SourceTable source, List<SourceTable> partitions) {
    Lineage.Table same = known.byId(source.id());
    Lineage.Table earlier = same != null ? same : known.byName(source.name());
    Lineage.Table table =
        asLogged(
            source,
            earlier == null ? Lineage.Table.named(source.id(), source.name(), false) : earlier,
            same != null);
    for (Lineage.Table parent : known.parentsOf(source.id())) {
      table = hides(parent) ? absorb(table, asLogged(source, parent, true)) : table;
    }
    for (SourceTable partition : partitions) {
      if (same == null || !KnownTables.has(same, partition.id())) {
        table = attachLogged(table, partition);
      }
    }
    // A filter on a column that this account lacks must fail, and not pass every row.
    List<Lineage.Column> columns = new ArrayList<>(answered(table).columns());
    Stream.ofNullable(earlier)
        .flatMap(known -> known.columns().stream())
        .forEach(column -> columns.add(column.dropped()));
    return table.withColumns(columns);
  }

  /** This lasts only for those rows, since the catalog has not had the partition there. */
  private Lineage.Table attachLogged(Lineage.Table table, SourceTable partition) {
    List<Lineage.Table> accounts = known.accountsOf(partition.id());
    Lineage.Table result = table;
    if (accounts.isEmpty()) {
      Lineage.Table named = Lineage.Table.named(partition.id(), partition.name(), false);
      result = unseen.ofPartition(result, partition.id(), partition.name());
      return rulesOf(named).hides() ? result.alias(named.names()) : result;
    }
    for (Lineage.Table account : accounts) {
      result = hides(account) ? absorb(result, asLogged(partition, account, true)) : result;
    }
    return result;
  }

  private Lineage.Table asLogged(SourceTable source, Lineage.Table known, boolean sameTable) {
    Lineage.Table table =
        new Lineage.Table(
            source.id(),
            Lineage.then(known.names(), List.of(source.name())),
            known.held(),
            List.of(),
            known.allDoubts(),
            null,
            null,
            false);
    return table.withColumns(
        ColumnHistory.logged(source.columns(), known.columns(), sameTable, rulesOf(table)));
  }
}
