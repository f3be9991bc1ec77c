package dev.tailrace.pipeline.spool;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Shape;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the spool has of one table: every change after one position, up to another. Only the {@link
 * Spool} changes it.
 */
public final class TableSpool {
  /**
   * Changes in one layout, which are one state of the store.
   *
   * @param last the position of the last; more of that transaction may be in the next piece
   */
  record Piece(long state, Layout layout, long bytes, Position last) {}

  /**
   * How far a table's spool is complete.
   *
   * @param shape what the table was there, if that is known; or, if it was gone, what it was last
   */
  public record End(Position position, @Nullable Shape shape, boolean gone) {}

  final TableId table;
  Position from;
  End end;
  // Those that are synced; and all that are written, of which some may be synced ones, grown.
  final List<Piece> pieces = new ArrayList<>();
  final List<Piece> pending = new ArrayList<>();

  TableSpool(TableId table, Position from, End end) {
    this.table = table;
    this.from = from;
    this.end = end;
  }

  public TableId table() {
    return table;
  }

  public Position from() {
    return from;
  }

  public End end() {
    return end;
  }

  public Position until() {
    return end.position();
  }

  /** Whether one who stands at the position finds here all that follows, up to the end. */
  public boolean serves(Position position) {
    return position.covers(from);
  }

  /** Whether there is anything to give one who stands there, if only a later position. */
  public boolean leadsOn(Position position) {
    return serves(position) && !position.covers(until());
  }

  /**
   * A position after this one, with about so many bytes of changes between them; or else the end.
   */
  public Position stride(Position after, long bytes) {
    long sum = 0;
    for (Piece piece : pieces) {
      sum += after.covers(piece.last()) ? 0 : piece.bytes();
      if (sum >= bytes) {
        return piece.last().meet(until());
      }
    }
    return until();
  }

  /** The synced part of a piece that is being written. */
  long synced(Piece piece) {
    return pieces.stream()
        .filter(same -> same.state() == piece.state())
        .mapToLong(Piece::bytes)
        .sum();
  }

  /** The pieces, once those that are written are synced. */
  List<Piece> withPending() {
    Map<Long, Piece> all = new LinkedHashMap<>();
    Stream.concat(pieces.stream(), pending.stream())
        .forEach(piece -> all.put(piece.state(), piece));
    return List.copyOf(all.values());
  }

  /** The latest that has anything for the sinks of a layout, and so the only one that may grow. */
  Optional<Piece> last(Layout layout) {
    return Stream.concat(pieces.stream(), pending.stream())
        .filter(piece -> piece.layout().meets(layout))
        .reduce((earlier, later) -> later.state() >= earlier.state() ? later : earlier);
  }

  /** In place of what was written of it before. */
  void written(Piece piece) {
    pending.removeIf(earlier -> earlier.state() == piece.state());
    pending.add(piece);
    pending.sort(Comparator.comparingLong(Piece::state));
  }
}
