package dev.tailrace.pipeline.store;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.TableCommit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Commits tables in one transaction, from which one that fails is left out, so that the others go
 * on.
 */
public final class SharedCommit {
  /** One try. */
  public interface Transaction {
    /** Throws a {@link Fault} that is not transient if the fault is this table's alone. */
    void apply(TableCommit commit);

    /** If this throws, the outcome is unknown. */
    void commit();

    /** Does not throw. */
    void rollback();
  }

  private SharedCommit() {}

  /** Returns one outcome for each, in order. */
  public static List<Outcome> run(List<TableCommit> commits, Supplier<Transaction> begin) {
    Map<TableId, Outcome> leftOut = new HashMap<>();
    Outcome outcome = null;
    while (outcome == null) {
      outcome =
          attempt(
              commits.stream().filter(commit -> !leftOut.containsKey(commit.table())).toList(),
              begin,
              leftOut);
    }
    Outcome shared = outcome;
    return commits.stream().map(commit -> leftOut.getOrDefault(commit.table(), shared)).toList();
  }

  /** Returns null if it has left one more table out. */
  private static @Nullable Outcome attempt(
      List<TableCommit> commits, Supplier<Transaction> begin, Map<TableId, Outcome> leftOut) {
    Transaction transaction;
    try {
      transaction = begin.get();
    } catch (RuntimeException e) {
      return new Outcome.Failed(e);
    }
    for (TableCommit commit : commits) {
      try {
        transaction.apply(commit);
      } catch (RuntimeException e) {
        transaction.rollback();
        if (!(e instanceof Fault.Unfit || e instanceof Fault.Stale)) {
          return new Outcome.Failed(e);
        }
        leftOut.put(commit.table(), new Outcome.Failed(e));
        return null;
      }
    }
    try {
      transaction.commit();
      return new Outcome.Done();
    } catch (RuntimeException e) {
      return new Outcome.Unknown(e);
    }
  }
}
