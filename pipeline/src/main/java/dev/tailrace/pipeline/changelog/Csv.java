package dev.tailrace.pipeline.changelog;

import java.util.regex.Pattern;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.QuoteMode;

/** CSV as Postgres's COPY reads it: every value is quoted, and null is nothing at all. */
public final class Csv {
  public static final CSVFormat FORMAT =
      CSVFormat.DEFAULT
          .builder()
          .setQuoteMode(QuoteMode.ALL_NON_NULL)
          .setRecordSeparator('\n')
          .get();
  // Text that already has apostrophes before such a start gets one more, so that the escape can be
  // undone.
  private static final Pattern FORMULA = Pattern.compile("'*+[=+\\-@\t\r]");

  private Csv() {}

  /** A spreadsheet would run the text as a formula, quoted or not. */
  public static String escape(String text) {
    return FORMULA.matcher(text).lookingAt() ? "'" + text : text;
  }
}
