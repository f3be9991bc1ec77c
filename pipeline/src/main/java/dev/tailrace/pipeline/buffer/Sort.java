package dev.tailrace.pipeline.buffer;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.BatchView;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Ordering;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.SortKey;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.keys.KeyList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.stream.IntStream;

/**
 * Sorts rows beyond memory, and perhaps drops those that repeat. Equal rows keep the order of their
 * states. It holds one piece of each of {@link #FAN_IN} runs at a time.
 */
public final class Sort implements Buffering {
  private static final int FAN_IN = 32;
  private static final int PIECE_BYTES = 256 << 10;

  private final List<SortKey> keys;
  private final boolean distinct;

  private Sort(List<SortKey> keys, boolean distinct) {
    this.keys = keys;
    this.distinct = distinct;
  }

  public static Sort by(SortKey... keys) {
    return new Sort(List.of(keys), false);
  }

  /**
   * Keeps one of the rows that are equal in all columns, as {@link BatchView#distinct} does, and
   * sorts by all of them.
   */
  public static Sort distinct() {
    return new Sort(List.of(), true);
  }

  @Override
  public TableSchema bind(TableSchema input) {
    if (!distinct
        && (keys.isEmpty()
            || keys.stream().anyMatch(key -> key.column() < 0 || key.column() >= input.size()))) {
      throw new IllegalArgumentException(
          "a sort needs at least one key, and each must be one of the "
              + input.size()
              + " columns");
    }
    return input;
  }

  @Override
  public long process(Batch batch, Execution execution) {
    if (batch.changes() != null || batch.signal() != null) {
      throw new IllegalArgumentException("only rows can be sorted, and not changes");
    }
    batch.check();
    long state = execution.newState();
    try (Run run = new Run(batch, state, execution)) {
      for (int row :
          Ordering.sorted(batch.rows(), (left, right) -> run.compare(batch, left, batch, right))) {
        run.add(batch, row);
      }
      run.out.flush();
    }
    return state;
  }

  @Override
  public List<Long> combine(List<Long> states, Execution execution) {
    List<Long> runs = states;
    while (runs.size() > 1) {
      List<Long> merged = new ArrayList<>();
      for (int from = 0; from < runs.size(); from += FAN_IN) {
        merged.add(merge(runs.subList(from, Math.min(runs.size(), from + FAN_IN)), execution));
      }
      runs = merged;
    }
    return runs;
  }

  private static final class Cursor {
    final int place;
    final Iterator<Batch> pieces;
    Batch piece;
    int row;

    Cursor(int place, Iterator<Batch> pieces) {
      this.place = place;
      this.pieces = pieces;
      this.piece = pieces.next();
    }

    boolean advance() {
      if (++row < piece.rows()) {
        return true;
      }
      if (!pieces.hasNext()) {
        return false;
      }
      Batch next = pieces.next();
      piece.close();
      piece = next;
      row = 0;
      return true;
    }
  }

  private long merge(List<Long> states, Execution execution) {
    long merged = execution.newState();
    List<Cursor> cursors = new ArrayList<>();
    try {
      states.stream()
          .map(execution::read)
          .filter(Iterator::hasNext)
          .forEach(pieces -> cursors.add(new Cursor(cursors.size(), pieces)));
      if (!cursors.isEmpty()) {
        try (Run run = new Run(cursors.get(0).piece, merged, execution)) {
          drain(cursors, run);
        }
      }
    } finally {
      cursors.forEach(cursor -> cursor.piece.close());
    }
    states.forEach(execution::drop);
    return merged;
  }

  private static void drain(List<Cursor> cursors, Run run) {
    Queue<Cursor> heads =
        new PriorityQueue<>(
            (left, right) -> {
              int order = run.compare(left.piece, left.row, right.piece, right.row);
              return order != 0 ? order : Integer.compare(left.place, right.place);
            });
    heads.addAll(cursors);
    for (Cursor head = heads.poll(); head != null; head = heads.poll()) {
      run.add(head.piece, head.row);
      if (head.advance()) {
        heads.add(head);
      }
    }
    run.out.flush();
  }

  /** A state that takes rows in order. */
  private final class Run implements AutoCloseable {
    final Builder out;
    private final SortKey[] order;
    private final int[] all;
    private final KeyList tied = new KeyList();
    private KeyList last = new KeyList();
    private KeyList spare = new KeyList();

    Run(Batch like, long state, Execution execution) {
      this.all = IntStream.range(0, like.schema().size()).toArray();
      this.order =
          (distinct ? Arrays.stream(all).mapToObj(SortKey::ascending) : keys.stream())
              .toArray(SortKey[]::new);
      this.out =
          new Builder(
              like.table(),
              new Part(0),
              like.schema(),
              new BatchLimits(Integer.MAX_VALUE, PIECE_BYTES),
              BatchPool.none(execution.allocator()),
              execution.receiver(state));
    }

    int compare(Batch left, int i, Batch right, int j) {
      for (SortKey key : order) {
        int found = key.compare(left.column(key.column()), i, right.column(key.column()), j);
        if (found != 0) {
          return found;
        }
      }
      // The two zeros sort as one, and must not come between rows that repeat.
      tied.truncate(0);
      return distinct
          ? tied.compare(tied.addRow(left.columns(), all, i), tied.addRow(right.columns(), all, j))
          : 0;
    }

    void add(Batch batch, int row) {
      if (!distinct || isNew(batch, row)) {
        out.writeCells(batch.columns(), row);
        out.endRow();
      }
    }

    private boolean isNew(Batch batch, int row) {
      KeyList before = last;
      last = spare;
      spare = before;
      last.truncate(0);
      int key = last.addRow(batch.columns(), all, row);
      return before.size() == 0 || before.compare(0, last.bytes(), 0, last.end(key)) != 0;
    }

    @Override
    public void close() {
      out.close();
    }
  }
}
