package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a user asks of a pipeline. */
public sealed interface Command {
  /** Catch up to this moment, commit, and end. */
  record Drain() implements Command {}

  /** Wait briefly for a barrier, else fall back to the last one, and end. */
  record Stop() implements Command {}

  enum Verb {
    PAUSE,
    RESUME,
    RESYNC,
    ACCEPT
  }

  /**
   * Acts on some mirrors.
   *
   * @param tables names or patterns, as typed
   * @param sink null for every sink
   * @param columns for {@link Verb#ACCEPT}; none for all that is held
   */
  record OnTables(Verb verb, List<String> tables, @Nullable String sink, List<String> columns)
      implements Command {
    public OnTables {
      requireNonNull(verb);
      tables = List.copyOf(tables);
      columns = List.copyOf(columns);
    }
  }
}
