package dev.tailrace.builder;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;

/** The halves of a two's complement integer of 128 bits, at some scale. */
public record Decimal128(long high, long low) {
  private static final List<Decimal128> POWERS_OF_TEN =
      IntStream.rangeClosed(0, DataType.MAX_PRECISION)
          .mapToObj(digits -> of(BigInteger.TEN.pow(digits)))
          .toList();

  public static Decimal128 of(BigInteger unscaled) {
    return new Decimal128(unscaled.shiftRight(Long.SIZE).longValue(), unscaled.longValue());
  }

  /**
   * Never rounds: throws {@link ArithmeticException} if the type has too few digits on either side
   * of its point.
   */
  public static Decimal128 of(BigDecimal value, DataType type) {
    BigDecimal exact = value.stripTrailingZeros();
    // Checked on the digits' counts, since rescaling 1e999999999 would not end.
    if (exact.signum() != 0
        && (exact.scale() > type.scale()
            || (long) exact.precision() - exact.scale() > type.precision() - type.scale())) {
      throw new ArithmeticException("the number does not fit " + type);
    }
    return of(exact.setScale(type.scale(), RoundingMode.UNNECESSARY).unscaledValue());
  }

  /** Whether the integer has no more than {@code precision} digits. */
  public static boolean fits(long high, long low, int precision) {
    long sizeHigh = high >= 0 ? high : low == 0 ? -high : ~high;
    long sizeLow = high >= 0 ? low : -low;
    Decimal128 limit = POWERS_OF_TEN.get(precision);
    return sizeHigh == limit.high
        ? Long.compareUnsigned(sizeLow, limit.low) < 0
        : Long.compareUnsigned(sizeHigh, limit.high) < 0;
  }

  public BigDecimal toBigDecimal(int scale) {
    return high == low >> 63
        ? BigDecimal.valueOf(low, scale)
        : new BigDecimal(
            new BigInteger(ByteBuffer.allocate(16).putLong(high).putLong(low).array()), scale);
  }
}
