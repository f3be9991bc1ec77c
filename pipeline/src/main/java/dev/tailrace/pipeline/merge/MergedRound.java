package dev.tailrace.pipeline.merge;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Commits a sink's plain tables together with its merged ones. The sink cannot tell whose fault a
 * merged table's failure is, so its members are then tried in halves, and the others go on.
 *
 * @param outcomes gets one for each table of the source
 */
record MergedRound(TableStore sink, Map<TableId, Outcome> outcomes) {
  void commit(List<TableCommit> plain, Map<MergedTable, List<TableCommit>> groups) {
    Map<MergedTable, MergedCommit.Result> prepared = new LinkedHashMap<>();
    Map<MergedTable, RuntimeException> failures = new LinkedHashMap<>();
    try {
      groups.forEach(
          (table, commits) -> {
            try {
              prepared.put(table, table.prepare(commits));
            } catch (Fault.Unfit | Fault.Stale | Fault.Conflict | StoredRows.Unreadable e) {
              failures.put(table, e);
            }
          });
    } catch (RuntimeException e) {
      Stream.concat(plain.stream(), prepared.values().stream().map(MergedCommit.Result::commit))
          .forEach(commit -> sink.discard(commit.fragments()));
      throw e;
    }
    List<TableCommit> all =
        Stream.concat(plain.stream(), prepared.values().stream().map(MergedCommit.Result::commit))
            .toList();
    Iterator<Outcome> answers = (all.isEmpty() ? List.<Outcome>of() : sink.commit(all)).iterator();
    plain.forEach(commit -> outcomes.put(commit.table(), answers.next()));
    prepared.forEach(
        (table, result) -> {
          Outcome outcome = answers.next();
          if (outcome instanceof Outcome.Failed failed) {
            sink.discard(result.commit().fragments());
            failures.put(table, failed.cause());
            return;
          }
          if (outcome instanceof Outcome.Done) {
            table.committed(result.next(), requireNonNull(groups.get(table)));
          } else {
            table.forget();
          }
          requireNonNull(groups.get(table))
              .forEach(commit -> outcomes.put(commit.table(), outcome));
        });
    failures.forEach((table, error) -> failed(table, requireNonNull(groups.get(table)), error));
  }

  private void failed(MergedTable table, List<TableCommit> commits, RuntimeException error) {
    switch (table.failed(commits, error)) {
      case SOME ->
          Stream.of(
                  commits.subList(0, commits.size() / 2),
                  commits.subList(commits.size() / 2, commits.size()))
              .forEach(half -> commit(List.of(), Map.of(table, half)));
      case TABLE -> commit(List.of(), Map.of(table, commits));
      case ALL ->
          fail(
              commits,
              error instanceof StoredRows.Unreadable
                  ? new Fault.Stale(String.valueOf(error.getMessage()))
                  : error);
      case COPY ->
          fail(
              commits,
              new Fault.Unfit(
                  "its copy does not fit "
                      + table.id
                      + ": "
                      + error.getMessage()
                      + ". Fix that, and run `tailrace resume`. Or, to begin that table anew, drop or rename it in the sink."));
    }
  }

  private void fail(List<TableCommit> commits, RuntimeException error) {
    commits.forEach(commit -> outcomes.put(commit.table(), new Outcome.Failed(error)));
  }
}
