package dev.tailrace.pipeline.transform;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.tailrace.builder.TableId;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.commons.lang3.ObjectUtils;
import org.jspecify.annotations.Nullable;

/**
 * Every name under which the values of tables and columns have been, and which of them wait to be
 * accepted. Rules match any of those names, and so follow values wherever DDL takes them. Each sink
 * stores this with its progress.
 *
 * <p>Names and doubts only ever accrue, so two accounts can be merged in any order.
 *
 * @param sinks by name, that of each sink with rules of its own; null if none has any
 * @param sealed whether the tables of a catalog scan are all here, so that any other is new
 * @param logPosition up to where the DDL in the source's log has been followed, in the source's own
 *     form, which sorts as the log does
 */
public record Lineage(
    boolean sealed,
    List<Table> tables,
    @Nullable String logPosition,
    @Nullable Map<String, Lineage> sinks) {
  static final String NEW = "it is new";

  /**
   * The same, where all that another holds is held too. It is for a sink's account that no sink has
   * any more.
   */
  Lineage strictest(Lineage other) {
    return new Lineage(
        sealed || other.sealed,
        union(tables, other.tables, Table::id, (ours, theirs) -> ours.merge(theirs, true)),
        ObjectUtils.max(logPosition, other.logPosition),
        sinks);
  }

  /**
   * One table.
   *
   * @param names the last is the present one
   * @param held as new
   * @param columns empty unless a rule or a doubt needs them; the present ones are in their order
   * @param doubts null in a record of version 1
   * @param partitions by id, those that it has or had, until they are seen elsewhere or dropped;
   *     null unless it is partitioned
   * @param marks its columns' at the last catalog scan; see {@link SourceTable.Renewals}
   * @param absent whether the last catalog scan lacked it
   */
  public record Table(
      String id,
      List<TableId> names,
      boolean held,
      List<Column> columns,
      @Nullable List<Doubt> doubts,
      @Nullable Map<String, Partition> partitions,
      @Nullable SortedSet<String> marks,
      @JsonInclude(JsonInclude.Include.NON_DEFAULT) boolean absent) {
    /** One of which only the name is known. */
    static Table named(String id, TableId name, boolean held) {
      return new Table(id, List.of(name), held, List.of(), List.of(), null, null, true);
    }

    public TableId name() {
      return names.get(names.size() - 1);
    }

    List<Doubt> allDoubts() {
      return requireNonNullElse(doubts, List.of());
    }

    /** Why it waits to be accepted, or null if it does not. */
    @Nullable String hold() {
      return Doubt.hold(held, allDoubts());
    }

    List<Column> live() {
      return columns.stream().filter(Column::live).toList();
    }

    /** Those of all columns, present or dropped. */
    List<String> columnNames() {
      return columns.stream().flatMap(column -> column.names().stream()).toList();
    }

    Table withColumns(List<Column> others) {
      return new Table(id, names, held, others, doubts, partitions, marks, absent);
    }

    Table mapColumns(UnaryOperator<Column> change) {
      return withColumns(columns.stream().map(change).toList());
    }

    Table withPartitions(@Nullable Map<String, Partition> others) {
      return new Table(id, names, held, columns, doubts, others, marks, absent);
    }

    Table withMarks(@Nullable SortedSet<String> others) {
      return new Table(id, names, held, columns, doubts, partitions, others, absent);
    }

    Table withAbsent(boolean now) {
      return new Table(id, names, held, columns, doubts, partitions, marks, now);
    }

    /** It has rows that were under those names. */
    Table alias(List<TableId> others) {
      return new Table(id, then(others, names), held, columns, doubts, partitions, marks, absent);
    }

    Table doubt(List<Doubt> more) {
      return new Table(
          id, names, held, columns, Doubt.union(allDoubts(), more), partitions, marks, absent);
    }

    Table withoutDoubts() {
      return new Table(id, names, held, columns, List.of(), partitions, marks, absent)
          .mapColumns(column -> column.withDoubts(List.of()));
    }

    Table accepted() {
      return new Table(
          id, names, false, columns, Doubt.accept(allDoubts()), partitions, marks, absent);
    }

    /** Two accounts of it. What either has accepted is accepted, unless the merge is strict. */
    Table merge(Table other, boolean strict) {
      boolean oursIsLater =
          columns.size() + allDoubts().size() >= other.columns.size() + other.allDoubts().size();
      Table later = oursIsLater ? this : other;
      Table earlier = oursIsLater ? other : this;
      Map<String, Partition> both = new TreeMap<>();
      Stream.of(earlier, later)
          .flatMap(table -> Stream.ofNullable(table.partitions))
          .forEach(both::putAll);
      return new Table(
          id,
          then(earlier.names, later.names),
          strict ? held || other.held : held && other.held,
          union(
              later.columns,
              earlier.columns,
              Column::number,
              (one, same) -> one.merge(same, strict)),
          (doubts == null && other.doubts == null)
              ? null
              : Doubt.merge(allDoubts(), other.allDoubts(), strict),
          (partitions == null && other.partitions == null) ? null : both,
          later.marks,
          later.absent);
    }
  }

  /**
   * One column, present or dropped.
   *
   * @param number negative for one of an earlier table of this name
   * @param held as new
   */
  public record Column(
      int number,
      List<String> names,
      boolean held,
      boolean live,
      @JsonInclude(JsonInclude.Include.NON_EMPTY) List<Doubt> doubts) {
    public Column {
      doubts = requireNonNullElse(doubts, List.of());
    }

    public String name() {
      return names.get(names.size() - 1);
    }

    /** Why it waits to be accepted, or null if it does not. */
    @Nullable String hold() {
      return Doubt.hold(held, doubts);
    }

    Column numbered(int other) {
      return new Column(other, names, held, live, doubts);
    }

    Column asNew() {
      return new Column(number, names, true, live, doubts);
    }

    Column dropped() {
      return new Column(number, names, held, false, doubts);
    }

    /** It has values that were in that column. */
    Column alias(Column other) {
      return new Column(
          number, then(other.names, names), held, live, Doubt.union(doubts, other.doubts));
    }

    Column doubt(Doubt doubt) {
      return withDoubts(union(doubts, List.of(doubt), Doubt::id, (known, again) -> known));
    }

    Column withDoubts(List<Doubt> others) {
      return new Column(number, names, held, live, others);
    }

    Column accepted() {
      return new Column(number, names, false, live, Doubt.accept(doubts));
    }

    private Column merge(Column earlier, boolean strict) {
      return new Column(
          number,
          then(earlier.names, names),
          strict ? held || earlier.held : held && earlier.held,
          live && earlier.live,
          Doubt.merge(doubts, earlier.doubts, strict));
    }
  }

  /**
   * How a partition's columns were its table's, when it was last seen attached.
   *
   * @param last the highest number that the table had then
   * @param numbers by the table's number for a column, the partition's, where they differ
   */
  public record Partition(String attachment, int last, Map<Integer, Integer> numbers) {}

  /**
   * A reason to think that a table or a column has hidden values which no rule covers. Only a
   * person ends it.
   *
   * @param id the same whenever this very cause is found, so that it is accepted only once
   * @param why in words for the user, from "it" on
   * @param anyRuleEnds whether naming the column in the config is enough. A rule that hides it
   *     always is
   */
  public record Doubt(String id, String why, boolean anyRuleEnds, State state) {
    /** Of two accounts, the later constant counts. */
    public enum State {
      RULED,
      OPEN,
      ACCEPTED
    }

    static Doubt of(String id, String why) {
      return new Doubt(id, why, false, State.OPEN);
    }

    /** For values that are only held. To accept it says nothing of a rule that hides them later. */
    Doubt whileHeld() {
      return new Doubt(id + " held", why, anyRuleEnds, state);
    }

    Doubt in(State other) {
      return new Doubt(id, why, anyRuleEnds, other);
    }

    private static @Nullable String hold(boolean isNew, List<Doubt> doubts) {
      return doubts.stream()
          .filter(doubt -> doubt.state == State.OPEN)
          .map(Doubt::why)
          .findFirst()
          .orElse(isNew ? NEW : null);
    }

    private static List<Doubt> accept(List<Doubt> doubts) {
      return doubts.stream().map(doubt -> doubt.in(State.ACCEPTED)).toList();
    }

    private static List<Doubt> merge(List<Doubt> some, List<Doubt> more, boolean strict) {
      return strict
          ? Lineage.union(
              some, more, Doubt::id, BinaryOperator.minBy(Comparator.comparing(Doubt::state)))
          : union(some, more);
    }

    static List<Doubt> union(List<Doubt> some, List<Doubt> more) {
      return Lineage.union(
          some, more, Doubt::id, BinaryOperator.maxBy(Comparator.comparing(Doubt::state)));
    }
  }

  private static <T> List<T> union(
      Collection<T> first, Collection<T> second, Function<T, ?> key, BinaryOperator<T> merge) {
    Map<Object, T> all = new LinkedHashMap<>();
    Stream.concat(first.stream(), second.stream())
        .forEach(each -> all.merge(key.apply(each), each, merge));
    return List.copyOf(all.values());
  }

  /** All names once, ending with the later ones. */
  static <T> List<T> then(List<T> earlier, List<T> later) {
    return Stream.concat(earlier.stream().filter(name -> !later.contains(name)), later.stream())
        .toList();
  }
}
