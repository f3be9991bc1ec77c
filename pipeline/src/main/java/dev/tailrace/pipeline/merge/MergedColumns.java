package dev.tailrace.pipeline.merge;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.transform.Widening;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Works out the columns of a merged table after a commit, and where each member has its own. */
final class MergedColumns {
  /** The members afterwards. */
  final SortedMap<TableId, Members.Member> members;

  private final @Nullable TableSchema before;
  private final List<ColumnSpec> columns = new ArrayList<>();
  // For each of those, its place before, or -1.
  private final List<Integer> origins = new ArrayList<>();
  private final Misfits.Key key;
  private final Mode mode;

  /**
   * @param before null to begin with no columns but the source column
   */
  MergedColumns(
      @Nullable TableSchema before,
      SortedMap<TableId, Members.Member> members,
      Misfits.Key key,
      Mode mode) {
    this.before = before;
    this.members = new TreeMap<>(members);
    this.key = key;
    this.mode = mode;
    if (before != null) {
      columns.addAll(before.columns());
      IntStream.range(0, before.size()).forEach(origins::add);
    }
    if (columns.isEmpty()) {
      add(ColumnSpec.of(key.source(), Kind.STRING));
    }
    columns.set(0, columns.get(0).named(key.source()));
  }

  private void add(ColumnSpec column) {
    columns.add(column);
    origins.add(-1);
  }

  private int place(String name) {
    return IntStream.range(0, columns.size())
        .filter(i -> columns.get(i).name().equals(name))
        .findFirst()
        .orElse(-1);
  }

  /** Returns whether the column at a place now holds another's values. */
  private boolean widen(int place, ColumnSpec column) {
    Optional<ColumnSpec> wider = Widening.widest(columns.get(place), column);
    wider.ifPresent(spec -> columns.set(place, spec));
    return wider.isPresent();
  }

  /**
   * Takes in a member's next checkpoint. {@link Misfits} has let its columns through, so one that
   * the table has in another type gives way.
   */
  void admit(Stamp next, String value) {
    TableId table = next.shape().table();
    Members.Member old = members.remove(table);
    if (old != null
        && old.lost() == null
        && old.stamp().shape().schema().equals(next.shape().schema())) {
      members.put(table, new Members.Member(next, value, old.retired(), null, null));
      return;
    }
    for (ColumnSpec own : next.shape().schema().columns()) {
      ColumnSpec column = Widening.shared(own);
      int place = place(column.name());
      if (place >= 0 && (isRetired(column.name()) || !widen(place, column))) {
        retire(place, next.shape().schema().names());
      }
      if (place(column.name()) < 0) {
        add(column);
      }
    }
    members.put(table, new Members.Member(next, value, Map.of(), null, null));
  }

  private boolean isRetired(String name) {
    return name.contains("__")
        && members.values().stream().anyMatch(member -> member.retired().containsValue(name));
  }

  /** The other members keep their values under another name, until they have the new type too. */
  private void retire(int place, List<String> wanted) {
    String name = columns.get(place).name();
    String retired =
        ChangeRows.retiredName(name, other -> place(other) >= 0 || wanted.contains(other));
    columns.set(place, columns.get(place).named(retired));
    members.replaceAll(
        (table, member) -> {
          Map<String, String> places = new TreeMap<>(member.retired());
          member.stamp().shape().schema().names().stream()
              .filter(own -> member.lost() == null && member.place(own).equals(name))
              .forEach(own -> places.put(own, retired));
          return new Members.Member(
              member.stamp(), member.value(), places, member.lost(), member.altered());
        });
  }

  /**
   * For a changelog, whose rows may be in any earlier version: the name of a column that holds this
   * one.
   */
  String lodge(ColumnSpec own) {
    ColumnSpec column = Widening.shared(own);
    Predicate<String> refuses =
        name -> place(name) >= 0 && !(place(name) > 0 && widen(place(name), column));
    String name =
        refuses.test(column.name())
            ? ChangeRows.retiredName(column.name(), refuses)
            : column.name();
    if (place(name) < 0) {
      add(column.named(name));
    }
    return name;
  }

  /** Once all have been taken in. A mirror loses the columns that no member has. */
  TableSchema finish() {
    if (mode == Mode.MIRROR
        && before != null
        && !(columns.equals(before.columns()) && isAllInUse())) {
      Set<String> used = members.values().stream().flatMap(Members.Member::places).collect(toSet());
      for (int i = columns.size() - 1; i > 0; i--) {
        if (!used.contains(columns.get(i).name())) {
          columns.remove(i);
          origins.remove(i);
        }
      }
    }
    return new TableSchema(
        columns,
        key.columns().isEmpty()
            ? List.of()
            : Stream.concat(Stream.of(0), key.columns().stream().map(this::place).sorted())
                .toList());
  }

  /** Mostly, one member has them all. */
  private boolean isAllInUse() {
    return members.values().stream()
        .anyMatch(
            member ->
                member.lost() == null
                    && member.stamp().shape().schema().size() == columns.size() - 1);
  }

  /** After {@link #finish}: for each column, its place before, or -1. */
  List<Integer> origins() {
    return List.copyOf(origins);
  }
}
