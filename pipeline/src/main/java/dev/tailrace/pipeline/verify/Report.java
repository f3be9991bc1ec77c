package dev.tailrace.pipeline.verify;

import java.util.List;

/** The answer to {@code verify}, and what its {@code --json} prints. */
public record Report(int version, List<Verdict> tables) {
  public static final int VERSION = 1;

  public boolean passes() {
    return tables.stream()
        .allMatch(
            table ->
                table.outcome() == Verdict.Outcome.EQUAL
                    || table.outcome() == Verdict.Outcome.REPAIRED);
  }
}
