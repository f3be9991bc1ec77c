package dev.tailrace.pipeline.state;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Locale;

/**
 * What is known of whether a mirror equals its table.
 *
 * @param atMillis when that was found, since 1970
 * @param differences the keys that differ, if they could be counted
 */
public record Verified(Outcome outcome, long atMillis, long differences) {
  public enum Outcome {
    EQUAL,
    DIFFERS,
    /** It was bound to a new server, and has not been compared since. */
    UNVERIFIED;

    @JsonValue
    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }
}
