package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The shapes that a table has had between a changelog's position and its new copy. The log has no
 * names, so they are known before the first statement that changed it and after the last; and in
 * between if those only added columns.
 */
final class PastShapes {
  private final Definition before;
  private final @Nullable Definition after;
  private final List<Position> changes = new ArrayList<>();
  private boolean onlyAppends = true;

  private PastShapes(Source.Follow follow) {
    before = Definition.of(follow.shape());
    after =
        Optional.ofNullable(requireNonNull(follow.past()).then()).map(Definition::of).orElse(null);
  }

  /** Reads that stretch of the log once, for the statements. */
  static Map<TableId, PastShapes> of(
      List<Source.Follow> follows, Binlog binlog, boolean foldsCase) {
    List<Source.Follow> bridged = follows.stream().filter(follow -> follow.past() != null).toList();
    Map<TableId, PastShapes> tables =
        bridged.stream().collect(toMap(follow -> follow.shape().table(), PastShapes::new));
    Transactions.Listener listener =
        new Transactions.Listener() {
          @Override
          public void statement(BinlogEvent.Query query, Commit commit) {
            LoggedStatement statement = new LoggedStatement(query, foldsCase);
            for (Source.Follow follow : bridged) {
              if (!follow.from().covers(commit.position())
                  && requireNonNull(follow.past()).until().covers(commit.position())
                  && statement.on(follow.shape().table()) == LoggedStatement.Effect.CHANGE) {
                PastShapes table = requireNonNull(tables.get(follow.shape().table()));
                table.changes.add(commit.position());
                table.onlyAppends &= statement.onlyAppends();
              }
            }
          }
        };
    bridged.stream()
        .map(Source.Follow::from)
        .reduce(Position::meet)
        .ifPresent(
            from ->
                binlog.scan(
                    (BinlogPosition) from,
                    bridged.stream()
                        .map(follow -> requireNonNull(follow.past()).until())
                        .reduce(Position::join)
                        .orElseThrow(),
                    listener));
    return tables;
  }

  /** Throws {@link Fault.Stale} if it cannot be known. */
  Definition at(Position position, @Nullable TableMap map) {
    long passed = changes.stream().filter(position::covers).count();
    if (passed == 0 && (after == null || !after.attributes().equals(before.attributes()))) {
      return before;
    }
    if (after != null && (passed == 0 || passed == changes.size())) {
      return after;
    }
    if (map == null) {
      return before;
    }
    if (after != null && onlyAppends && map.types().size() <= after.attributes().size()) {
      return after.first(map.types().size());
    }
    throw new Fault.Stale(
        "its rows changed between two changes of its columns, and the log does not name them");
  }
}
