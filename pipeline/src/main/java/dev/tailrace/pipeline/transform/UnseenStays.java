package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.SortedSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Between two catalog scans, a table may become a partition of one with hidden columns, get its
 * values, and leave again. This raises a doubt wherever the catalog looks as it would then.
 */
record UnseenStays(Origins origins, KnownTables known) {
  private List<Lineage.Table> possibleParents(Lineage.Table table) {
    return known
        .partitioned()
        .filter(
            other ->
                known.sealed()
                    && !other.absent()
                    && !other.id().equals(table.id())
                    && origins.hides(other))
        .toList();
  }

  /**
   * @param same what the last scan knew of it
   */
  Lineage.Table ofTable(Lineage.Table table, SourceTable source, Lineage.@Nullable Table same) {
    SourceTable.Renewals renewals = source.renewals();
    if (renewals == null) {
      return table;
    }
    SortedSet<String> marks = new TreeSet<>(renewals.marks().values());
    boolean seenAttached = !known.parentsOf(source.id()).isEmpty();
    Lineage.Table result = table.withMarks(marks);
    for (Lineage.Table parent :
        renewals.all() ? possibleParents(table) : List.<Lineage.Table>of()) {
      Lineage.Doubt doubt = doubt(parent, source.id() + marks, "its table");
      if (seenAttached) {
        result = resembles(table, parent) ? origins.doubtNamesakes(result, parent, doubt) : result;
      } else if (same == null) {
        // Whoever names a new table has seen it.
        boolean chosen = origins.isNamed(source) && known.byName(source.name()) == null;
        result = chosen ? result : result.doubt(List.of(ofNewTable(source, parent)));
      } else if (same.marks() != null && Collections.disjoint(same.marks(), marks)) {
        result = origins.doubtNamesakes(result, parent, doubt);
        result = doubtAltered(result, source, renewals, parent, doubt);
      }
    }
    return result;
  }

  private static Lineage.Doubt ofNewTable(SourceTable source, Lineage.Table parent) {
    return Lineage.Doubt.of(
        "detached " + source.id(),
        "it is new, and may have been a partition of "
            + parent.name()
            + ", which has hidden columns");
  }

  /** One that has changed apart from the first may have been renamed since. */
  private static Lineage.Table doubtAltered(
      Lineage.Table table,
      SourceTable source,
      SourceTable.Renewals renewals,
      Lineage.Table parent,
      Lineage.Doubt doubt) {
    if (source.numbers().stream().allMatch(number -> number < parent.live().size())) {
      return table;
    }
    String first = renewals.marks().get(source.columnNames().get(0));
    return table.mapColumns(
        column ->
            (column.live() && !Objects.equals(first, renewals.marks().get(column.name())))
                ? column.doubt(doubt)
                : column);
  }

  /**
   * For a table that has got a partition which was not made for it.
   *
   * @param cause tells this time from others
   */
  Lineage.Table ofPartition(Lineage.Table table, String cause, TableId partition) {
    Lineage.Table result = table;
    for (Lineage.Table parent : possibleParents(table)) {
      if (resembles(table, parent)) {
        result = origins.doubtNamesakes(result, parent, doubt(parent, cause, partition.toString()));
      }
    }
    return result;
  }

  /** A partition has all of its parent's columns, and only a few can have changed since. */
  private static boolean resembles(Lineage.Table table, Lineage.Table parent) {
    List<String> names = table.columnNames();
    long lacking =
        parent.live().stream()
            .filter(column -> Collections.disjoint(column.names(), names))
            .count();
    return lacking <= Math.max(1, parent.live().size() / 4);
  }

  private static Lineage.Doubt doubt(Lineage.Table parent, String cause, String who) {
    return new Lineage.Doubt(
        "detached " + cause,
        "it may have hidden values of "
            + parent.name()
            + ", since "
            + who
            + " may have been a partition of that",
        true,
        Lineage.Doubt.State.OPEN);
  }
}
