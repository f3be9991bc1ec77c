package dev.tailrace.source.query;

import java.math.BigDecimal;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * How far one table has been read. A row that commits late has a value that was the highest when it
 * was set, so a value is left behind only by a read that starts a lookback after it was seen. Times
 * count as microseconds.
 *
 * @param readAt when the last read started, in milliseconds
 * @param floor no row below this is missing; null if one may be anywhere
 * @param highest the highest value at {@code seenAt}, which is the next floor
 */
record Cursor(long readAt, @Nullable BigDecimal floor, @Nullable BigDecimal highest, long seenAt) {
  /**
   * The least value that a read at this time must take in, or null for all rows. With no floor yet,
   * all are read once the lookback is over.
   */
  @Nullable BigDecimal from(long now, Duration lookback) {
    return (floor != null || isRipe(now, lookback)) ? floor : highest;
  }

  private boolean isRipe(long now, Duration lookback) {
    return now - seenAt >= lookback.toMillis();
  }

  /** After a read that started at this time, just after the highest value was looked up. */
  Cursor after(long now, @Nullable BigDecimal highestNow, long highestAt, Duration lookback) {
    return isRipe(now, lookback)
        ? new Cursor(now, highest, highestNow, highestAt)
        : new Cursor(now, floor, highest, seenAt);
  }

  /** One that serves the mirrors of both. */
  Cursor meet(Cursor other) {
    return new Cursor(
        Math.min(readAt, other.readAt),
        least(floor, other.floor),
        least(highest, other.highest),
        Math.max(seenAt, other.seenAt));
  }

  private static @Nullable BigDecimal least(@Nullable BigDecimal one, @Nullable BigDecimal other) {
    return (one == null || other == null) ? null : one.min(other);
  }
}
