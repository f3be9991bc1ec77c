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
 * What a spool holds, as it is stored. Positions are as {@link Json#text} has them. docs/formats.md
 * describes it.
 */
record Manifest(int version, List<Layout> layouts, List<Table> tables) {
  static final int VERSION = 1;

  record Table(
      TableId table,
      String from,
      String until,
      @Nullable Shape shape,
      boolean gone,
      List<Piece> pieces) {}

  /** Its layout is a place in the manifest's list. */
  record Piece(long state, int layout, long bytes, String last) {}

  /** With the trails that have a new end as they will be once their pending pieces are synced. */
  static Manifest of(Collection<Trail> trails, Map<Trail, Trail.End> ends) {
    Map<Layout, Integer> layouts = new LinkedHashMap<>();
    List<Table> tables = new ArrayList<>();
    for (Trail trail : trails) {
      Trail.End end = ends.getOrDefault(trail, trail.end);
      List<Piece> pieces = new ArrayList<>();
      for (Trail.Piece piece : ends.containsKey(trail) ? trail.withPending() : trail.pieces) {
        pieces.add(
            new Piece(
                piece.state(),
                layouts.computeIfAbsent(piece.layout(), first -> layouts.size()),
                piece.bytes(),
                Json.text(piece.last())));
      }
      tables.add(
          new Table(
              trail.table,
              Json.text(trail.from),
              Json.text(end.position()),
              end.shape(),
              end.gone(),
              pieces));
    }
    return new Manifest(VERSION, List.copyOf(layouts.keySet()), tables);
  }

  List<Trail> trails(Function<byte[], Position> positions) {
    Function<String, Position> position = text -> Json.position(text, positions);
    List<Trail> trails = new ArrayList<>();
    for (Table stored : tables) {
      Trail trail =
          new Trail(
              stored.table(),
              position.apply(stored.from()),
              new Trail.End(position.apply(stored.until()), stored.shape(), stored.gone()));
      stored
          .pieces()
          .forEach(
              piece ->
                  trail.pieces.add(
                      new Trail.Piece(
                          piece.state(),
                          layouts.get(piece.layout()),
                          piece.bytes(),
                          position.apply(piece.last()))));
      trails.add(trail);
    }
    return trails;
  }
}
