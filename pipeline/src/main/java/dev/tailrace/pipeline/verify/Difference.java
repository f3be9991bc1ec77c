package dev.tailrace.pipeline.verify;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.List;
import java.util.Locale;

/**
 * One key that differs. In a table with no key, that is the whole row.
 *
 * @param columns those that differ, if the row is on both sides
 */
public record Difference(Way way, String key, List<String> columns) {
  /** As the sink has it. */
  public enum Way {
    MISSING,
    EXTRA,
    CHANGED,
    DUPLICATED;

    @JsonValue
    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }
}
