package dev.tailrace.pipeline.config;

import com.fasterxml.jackson.annotation.JsonCreator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An amount of bytes. As in Postgres, a kB is 1024 bytes. */
public record ByteSize(long bytes) {
  private static final List<String> UNITS = List.of("", "k", "m", "g", "t");
  private static final Pattern FORM =
      Pattern.compile("(\\d{1,15}(?:\\.\\d{1,6})?)\\s*(?:([kmgt])i?)?b?");

  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  public static ByteSize parse(String text) {
    Matcher form = FORM.matcher(text.strip().toLowerCase(Locale.ROOT));
    if (!form.matches()) {
      throw new IllegalArgumentException(
          "'" + text + "' is not a size; write one like 512MB or 5GB");
    }
    int unit = UNITS.indexOf(Objects.requireNonNullElse(form.group(2), ""));
    return new ByteSize((long) (Double.parseDouble(form.group(1)) * (1L << (10 * unit))));
  }

  @Override
  public String toString() {
    int unit = Math.min(4, (63 - Long.numberOfLeadingZeros(Math.max(bytes, 1))) / 10);
    return unit == 0
        ? bytes + " B"
        : String.format(
            Locale.ROOT, "%.1f %sB", (double) bytes / (1L << (10 * unit)), " kMGT".charAt(unit));
  }
}
