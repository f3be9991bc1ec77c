package dev.tailrace.builder;

import com.fasterxml.jackson.core.io.NumberOutput;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.List;

/**
 * A float as Postgres prints it: the fewest digits that are nearer to it than to any other float.
 */
public final class FloatText {
  private FloatText() {}

  public static String of(float value) {
    float size = Math.abs(value);
    return (!Float.isFinite(value) || value == 0)
        ? special(value)
        : layOut(
            value < 0,
            6,
            (size >= 0x1p24f || size < Float.MIN_NORMAL)
                ? search(size, Math.nextDown(size), Math.ulp(size))
                : new BigDecimal(NumberOutput.toString(size, true)));
  }

  public static String of(double value) {
    double size = Math.abs(value);
    return (!Double.isFinite(value) || value == 0)
        ? special(value)
        : layOut(
            value < 0,
            15,
            (size >= 0x1p53 || size < Double.MIN_NORMAL)
                ? search(size, Math.nextDown(size), Math.ulp(size))
                : new BigDecimal(NumberOutput.toString(size, true)));
  }

  private static String special(double value) {
    return String.valueOf(value).replace(".0", "");
  }

  /**
   * For the sizes at which the library's shortest form is another: it may lie just halfway between
   * two large floats, and it never has fewer than two digits.
   */
  private static BigDecimal search(double size, double below, double stepUp) {
    BigDecimal exact = new BigDecimal(size);
    BigDecimal half = new BigDecimal("0.5");
    BigDecimal lower = exact.add(new BigDecimal(below)).multiply(half);
    BigDecimal upper = exact.add(new BigDecimal(stepUp).multiply(half));
    for (int digits = 1; ; digits++) {
      for (RoundingMode way : List.of(RoundingMode.HALF_EVEN, RoundingMode.UP)) {
        BigDecimal candidate = exact.round(new MathContext(digits, way));
        if (candidate.compareTo(lower) > 0 && candidate.compareTo(upper) < 0) {
          return candidate;
        }
      }
    }
  }

  private static String layOut(boolean negative, int plainDigits, BigDecimal size) {
    BigDecimal digits = size.stripTrailingZeros();
    int exponent = digits.precision() - digits.scale() - 1;
    return (negative ? "-" : "")
        + ((exponent >= -4 && exponent < plainDigits)
            ? digits.toPlainString()
            : digits.scaleByPowerOfTen(-exponent).toPlainString()
                + (exponent < 0 ? "e-" : "e+")
                + (Math.abs(exponent) < 10 ? "0" : "")
                + Math.abs(exponent));
  }
}
