package dev.tailrace.source.postgres;

import dev.tailrace.builder.TableId;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the catalog says of one table, view or the like.
 *
 * @param keyColumns the numbers of the columns of the replica identity's index, or of a usable
 *     primary key
 * @param owned whether the role may add it to a publication
 * @param membership null while there is no publication
 * @param leaves where its rows are stored: itself, or its partitions
 */
record Relation(
    long oid,
    TableId id,
    char kind,
    char identity,
    boolean partition,
    boolean owned,
    boolean rowSecurity,
    List<Integer> keyColumns,
    long keyOid,
    CatalogReader.@Nullable Membership membership,
    List<Attribute> attributes,
    List<Leaf> leaves) {
  record Attribute(
      int number,
      String name,
      long type,
      int modifier,
      String spelling,
      long xmin,
      boolean generated) {}

  /**
   * A table that stores rows.
   *
   * @param attachment the {@code xmin} of each {@code pg_inherits} row on the way to it
   * @param logged false if it is unlogged or foreign
   */
  record Leaf(
      long oid,
      TableId id,
      long fileNode,
      String attachment,
      char identity,
      boolean logged,
      boolean readable,
      long estimatedRows) {}

  boolean published() {
    return membership != null && membership.member();
  }

  boolean partitioned() {
    return kind == 'p';
  }

  List<String> keyNames() {
    return keyColumns.stream()
        .distinct()
        .flatMap(number -> attributes.stream().filter(column -> column.number() == number))
        .map(Attribute::name)
        .toList();
  }

  /** Each partition logs by its own replica identity. */
  boolean logsOldRows() {
    return identity == 'f' && leaves.stream().allMatch(leaf -> leaf.identity() == 'f');
  }
}
