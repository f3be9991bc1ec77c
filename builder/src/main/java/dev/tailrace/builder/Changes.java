package dev.tailrace.builder;

import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;
import java.util.function.Predicate;

/**
 * The operation, commit and ordinal of each row in a batch of changes. They are stored as runs:
 * rows that follow one another in one transaction with one operation share an entry.
 */
public final class Changes {
  final int[] ends;
  final Operation[] operations;
  final Commit[] commits;
  final long[] ordinals;
  final BitSet withBefore;

  private Changes(Recorder from) {
    ends = Arrays.copyOf(from.ends, from.runs);
    operations = Arrays.copyOf(from.operations, from.runs);
    commits = Arrays.copyOf(from.commits, from.runs);
    ordinals = Arrays.copyOf(from.ordinals, from.runs);
    withBefore = from.withBefore;
  }

  public int runs() {
    return ends.length;
  }

  public int runStart(int run) {
    return run == 0 ? 0 : ends[run - 1];
  }

  public int runEnd(int run) {
    return ends[run];
  }

  public Operation runOperation(int run) {
    return operations[run];
  }

  public Commit runCommit(int run) {
    return commits[run];
  }

  public Operation operation(int row) {
    return operations[runOf(row)];
  }

  public Commit commit(int row) {
    return commits[runOf(row)];
  }

  /** The row's place among the changes of its transaction, counted over all tables. */
  public long ordinal(int row) {
    int run = runOf(row);
    return ordinals[run] + row - runStart(run);
  }

  public boolean hasBefore(int row) {
    return withBefore.get(row);
  }

  public int count(Operation operation) {
    return count(operation::equals);
  }

  public int count(Predicate<Operation> chosen) {
    int rows = 0;
    for (int run = 0; run < runs(); run++) {
      rows += chosen.test(operations[run]) ? runEnd(run) - runStart(run) : 0;
    }
    return rows;
  }

  int rows() {
    return runStart(runs());
  }

  private int runOf(int row) {
    int found = Arrays.binarySearch(ends, Objects.checkIndex(row, rows()));
    return found >= 0 ? found + 1 : -found - 1;
  }

  /** Collects the runs of one batch. */
  static final class Recorder {
    private int[] ends = new int[4];
    private Operation[] operations = new Operation[4];
    private Commit[] commits = new Commit[4];
    private long[] ordinals = new long[4];
    private final BitSet withBefore = new BitSet();
    private int runs;
    private int rows;
    private long nextOrdinal;

    void add(Operation operation, Commit commit, long ordinal, boolean hasBefore) {
      if (runs == 0
          || ordinal != nextOrdinal
          || operation != operations[runs - 1]
          || !commit.equals(commits[runs - 1])) {
        startRun(operation, commit, ordinal);
      }
      if (hasBefore) {
        withBefore.set(rows);
      }
      ends[runs - 1] = ++rows;
      nextOrdinal = ordinal + 1;
    }

    void add(Changes from, int row) {
      int run = from.runOf(row);
      add(
          from.operations[run],
          from.commits[run],
          from.ordinals[run] + row - from.runStart(run),
          from.hasBefore(row));
    }

    /** Adds the rows up to {@code end} as one run. */
    void addRun(Operation operation, Commit commit, long firstOrdinal, int end) {
      startRun(operation, commit, firstOrdinal);
      nextOrdinal = firstOrdinal + end - rows;
      rows = end;
      ends[runs - 1] = end;
    }

    private void startRun(Operation operation, Commit commit, long ordinal) {
      if (runs == ends.length) {
        ends = Arrays.copyOf(ends, runs * 2);
        operations = Arrays.copyOf(operations, runs * 2);
        commits = Arrays.copyOf(commits, runs * 2);
        ordinals = Arrays.copyOf(ordinals, runs * 2);
      }
      operations[runs] = operation;
      commits[runs] = commit;
      ordinals[runs++] = ordinal;
    }

    /** The same, where these rows have before images too. */
    Changes finish(BitSet more) {
      withBefore.or(more);
      return finish();
    }

    Changes finish() {
      return new Changes(this);
    }
  }
}
