package dev.tailrace.pipeline.config;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import org.apache.commons.text.similarity.LevenshteinDistance;

/** Finds what the user probably meant. */
public final class Nearest {
  private Nearest() {}

  /**
   * A sentence that names the closest candidate, with a space before it; empty if there is none.
   */
  public static String hint(String typed, Collection<String> candidates) {
    String wanted = typed.toLowerCase(Locale.ROOT);
    return candidates.stream()
        .sorted()
        .min(
            Comparator.comparing(
                candidate ->
                    LevenshteinDistance.getDefaultInstance()
                        .apply(wanted, candidate.toLowerCase(Locale.ROOT))))
        .map(best -> " Did you mean '" + best + "'?")
        .orElse("");
  }
}
