package dev.tailrace.pipeline.config;

import com.fasterxml.jackson.annotation.JsonCreator;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Rows or bytes in each second. */
public record Rate(long perSecond, boolean ofRows) {
  private static final Pattern FORM =
      Pattern.compile(
          "(?:(\\d{1,12})\\s*rows?|([\\d.]+\\s*(?:[kmgt]i?)?b))\\s*(?:(?:/|per )\\s*s(?:ec(?:ond)?)?)?");

  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  public static Rate parse(String text) {
    Matcher form = FORM.matcher(text.strip().toLowerCase(Locale.ROOT).replace("_", ""));
    long amount =
        !form.matches()
            ? 0
            : form.group(1) != null
                ? Long.parseLong(form.group(1))
                : ByteSize.parse(form.group(2)).bytes();
    if (amount == 0) {
      throw new IllegalArgumentException(
          "'"
              + text
              + "' is not a rate; write a number above zero and a unit, like 20MB/s or 50000 rows/s");
    }
    return new Rate(amount, form.group(1) != null);
  }
}
