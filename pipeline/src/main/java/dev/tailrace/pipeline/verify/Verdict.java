package dev.tailrace.pipeline.verify;

import com.fasterxml.jackson.annotation.JsonValue;
import dev.tailrace.pipeline.state.Mirror;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What was found of one mirror.
 *
 * @param position at which it was compared
 * @param rows the source's
 * @param differences how many keys differ in each way
 * @param examples the first few of them
 */
public record Verdict(
    String table,
    String sink,
    Outcome outcome,
    @Nullable String position,
    long rows,
    Map<Difference.Way, Long> differences,
    List<Difference> examples,
    @Nullable String note) {
  public enum Outcome {
    EQUAL,
    DIFFERS,
    /** It differed, and was equal when it was compared again. */
    REPAIRED,
    UNVERIFIED;

    @JsonValue
    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  public static Verdict unverified(Mirror mirror, String why) {
    return new Verdict(
        mirror.table().toString(),
        mirror.sink(),
        Outcome.UNVERIFIED,
        null,
        0,
        Map.of(),
        List.of(),
        why);
  }

  public long differingKeys() {
    return differences.values().stream().mapToLong(Long::longValue).sum();
  }

  public Verdict as(Outcome other, @Nullable String remark) {
    return new Verdict(table, sink, other, position, rows, differences, examples, remark);
  }
}
