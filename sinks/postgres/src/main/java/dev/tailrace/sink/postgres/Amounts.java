package dev.tailrace.sink.postgres;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.NativeType;
import dev.tailrace.pgwire.MoneyFormat;
import dev.tailrace.pipeline.contract.Fault;
import java.math.BigDecimal;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Carries {@code money} between the source's text and that of one session of the sink. Each end
 * reads and prints it by its own {@code lc_monetary}, so the same text may be another amount.
 */
final class Amounts {
  // In an array's text: its bounds, or an element with or without quotes. No format has a quote or
  // a backslash.
  private static final Pattern PART = Pattern.compile("^\\[.*?=|\"([^\"]*)\"|([^{},\"]+)");
  private static final Pattern NEEDS_QUOTES = Pattern.compile("[,\\s]");

  private final Supplier<Optional<String>> sourceSamples;
  private final String sinkSamples;
  private @Nullable Formats formats;

  private record Formats(MoneyFormat source, MoneyFormat sink) {}

  /** Takes {@link MoneyFormat#SAMPLES}, and asks for the source's only if it meets money. */
  Amounts(Supplier<Optional<String>> sourceSamples, String sinkSamples) {
    this.sourceSamples = sourceSamples;
    this.sinkSamples = sinkSamples;
  }

  /** Whether a column is of money, or of an array of it, be that under a domain. */
  static boolean areIn(ColumnSpec column) {
    return spelling(column).equals("money") || spelling(column).equals("money[]");
  }

  private static String spelling(ColumnSpec column) {
    NativeType type = column.nativeType();
    return (type == null || !type.engine().equals(NativeType.POSTGRES))
        ? ""
        : type.resolved().spelling();
  }

  boolean printAlike() {
    return sourceSamples.get().orElse(sinkSamples).equals(sinkSamples);
  }

  private synchronized Formats formats() {
    if (formats == null) {
      formats =
          new Formats(
              new MoneyFormat(sourceSamples.get().orElse(sinkSamples)),
              new MoneyFormat(sinkSamples));
    }
    return formats;
  }

  /** Takes the text of a whole cell. */
  String toSink(ColumnSpec column, String text) {
    Formats both = formats();
    return each(
        column,
        text,
        one -> {
          BigDecimal amount =
              both.source()
                  .parse(one)
                  .orElseThrow(
                      () ->
                          new Fault.Unfit(
                              "column \""
                                  + column.name()
                                  + "\" has money that was read under another lc_monetary than the source has now, so its amount is in doubt. Run `tailrace resync`."));
          return both.sink()
              .print(amount)
              .orElseThrow(
                  () ->
                      new Fault.Unfit(
                          "column \""
                              + column.name()
                              + "\" has money with more decimals than the sink's lc_monetary. Give the sink's database the source's lc_monetary, restart, and run `tailrace resync`."));
        });
  }

  /** An amount that the source cannot have stays as it is, and so differs from the source's. */
  String toSource(ColumnSpec column, String text) {
    Formats both = formats();
    return each(
        column, text, one -> both.sink().parse(one).flatMap(both.source()::print).orElse(one));
  }

  private static String each(ColumnSpec column, String text, UnaryOperator<String> convert) {
    if (!spelling(column).endsWith("[]")) {
      return convert.apply(text);
    }
    return PART.matcher(text)
        .replaceAll(
            part -> {
              String element = part.group(1) != null ? part.group(1) : part.group(2);
              if (element == null || element.equals("NULL")) {
                return "$0";
              }
              String converted = convert.apply(element);
              return Matcher.quoteReplacement(
                  NEEDS_QUOTES.matcher(converted).find() ? '"' + converted + '"' : converted);
            });
  }
}
