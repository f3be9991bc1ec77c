package dev.tailrace.pipeline.spool;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a spool holds, as it is stored. Positions are as {@link Json#text} has them.
 * docs/internals/formats.md describes it.
 */
record Manifest(int version, List<Layout> layouts, List<Table> tables) {
  static final int VERSION = 3;

  // It lacks only what may be absent.
  static final int FIRST_VERSION = 1;

  record Table(
      TableId table,
      String from,
      String until,
      @Nullable Shape shape,
      boolean gone,
      List<Piece> pieces) {}

  /** Its layout is a place in the manifest's list. */
  record Piece(long state, int layout, long bytes, String last) {}

  /**
   * With the tables' spools that have a new end as they will be once their pending pieces are
   * synced.
   */
  static Manifest of(Collection<TableSpool> tableSpools, Map<TableSpool, TableSpool.End> ends) {
    Map<Layout, Integer> layouts = new LinkedHashMap<>();
    List<Table> tables = new ArrayList<>();
    for (TableSpool tableSpool : tableSpools) {
      TableSpool.End end = ends.getOrDefault(tableSpool, tableSpool.end);
      List<Piece> pieces = new ArrayList<>();
      for (TableSpool.Piece piece :
          ends.containsKey(tableSpool) ? tableSpool.withPending() : tableSpool.pieces) {
        pieces.add(
            new Piece(
                piece.state(),
                layouts.computeIfAbsent(piece.layout(), first -> layouts.size()),
                piece.bytes(),
                Json.text(piece.last())));
      }
      tables.add(
          new Table(
              tableSpool.table,
              Json.text(tableSpool.from),
              Json.text(end.position()),
              end.shape(),
              end.gone(),
              pieces));
    }
    return new Manifest(VERSION, List.copyOf(layouts.keySet()), tables);
  }

  List<TableSpool> tableSpools(Function<byte[], Position> positions) {
    Function<String, Position> position = text -> Json.position(text, positions);
    List<TableSpool> tableSpools = new ArrayList<>();
    for (Table stored : tables) {
      TableSpool tableSpool =
          new TableSpool(
              stored.table(),
              position.apply(stored.from()),
              new TableSpool.End(position.apply(stored.until()), stored.shape(), stored.gone()));
      stored
          .pieces()
          .forEach(
              piece ->
                  tableSpool.pieces.add(
                      new TableSpool.Piece(
                          piece.state(),
                          layouts.get(piece.layout()),
                          piece.bytes(),
                          position.apply(piece.last()))));
      tableSpools.add(tableSpool);
    }
    return tableSpools;
  }
}
