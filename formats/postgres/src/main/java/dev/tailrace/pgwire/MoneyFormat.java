package dev.tailrace.pgwire;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/**
 * How a session prints {@code money}, which its {@code lc_monetary} decides. It is learnt from
 * samples, since the other server may not have that locale.
 */
public final class MoneyFormat {
  /** An expression for the samples. */
  public static final String SAMPLES =
      "concat_ws(chr(10), scale(0::money::numeric), 11111111::money, (-11111111)::money)";

  private static final Pattern AROUND_DIGITS = Pattern.compile("(\\D*)(.*\\d)(\\D*)");
  private static final Pattern NOT_DIGITS = Pattern.compile("\\D+");

  private record Affixes(String before, String after) {}

  private final int scale;
  private final Affixes positive;
  private final Affixes negative;
  private final int groupSize;
  private final String separator;
  private final String point;

  public MoneyFormat(String samples) {
    List<String> lines = samples.lines().toList();
    MatchResult plus = AROUND_DIGITS.matcher(lines.get(1)).results().findFirst().orElseThrow();
    MatchResult minus = AROUND_DIGITS.matcher(lines.get(2)).results().findFirst().orElseThrow();
    List<String> marks =
        NOT_DIGITS.matcher(plus.group(2)).results().map(MatchResult::group).toList();
    this.scale = Integer.parseInt(lines.get(0));
    this.positive = new Affixes(plus.group(1), plus.group(3));
    this.negative = new Affixes(minus.group(1), minus.group(3));
    // The server makes groups of six digits at most, so a sample has two or more.
    this.groupSize = NOT_DIGITS.splitAsStream(plus.group(2)).toList().get(1).length();
    this.separator = marks.get(0);
    this.point = marks.get(marks.size() - 1);
  }

  /** None unless the text is just as this format prints it. */
  public Optional<BigDecimal> parse(String text) {
    BigDecimal size =
        new BigDecimal(new BigInteger("0" + NOT_DIGITS.matcher(text).replaceAll("")), scale);
    return Stream.of(size, size.negate())
        .filter(amount -> print(amount).filter(text::equals).isPresent())
        .findFirst();
  }

  /** None if the amount has more decimals than this format. */
  public Optional<String> print(BigDecimal amount) {
    if (amount.stripTrailingZeros().scale() > scale) {
      return Optional.empty();
    }
    StringBuilder text =
        new StringBuilder(
            StringUtils.leftPad(
                amount.abs().setScale(scale).unscaledValue().toString(), scale + 1, '0'));
    int whole = text.length() - scale;
    if (scale > 0) {
      text.insert(whole, point);
    }
    for (int at = whole - groupSize; at > 0; at -= groupSize) {
      text.insert(at, separator);
    }
    Affixes affixes = amount.signum() < 0 ? negative : positive;
    return Optional.of(affixes.before() + text + affixes.after());
  }
}
