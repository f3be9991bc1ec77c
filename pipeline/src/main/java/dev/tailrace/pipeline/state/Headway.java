package dev.tailrace.pipeline.state;

import dev.tailrace.builder.Position;
import org.jspecify.annotations.Nullable;

/**
 * When one mirror last made progress. A later position always is progress. So is work towards one,
 * unless that work has been thrown away again and again.
 */
public final class Headway {
  private static final int MOST_SETBACKS = 2;

  private @Nullable Position position;
  private long movedAt = Long.MIN_VALUE;
  private int replays;
  // All since the last new position.
  private int setbacks;
  private @Nullable Object copy;
  private long steps;
  private long mostRows;
  private long readingMillis;
  private long readAt;

  public Headway(@Nullable Position stored) {
    position = stored;
  }

  /** {@link Long#MIN_VALUE} if this process has seen none. */
  public long movedAt() {
    return movedAt;
  }

  /** How far the mirror is complete, and its {@link Mirrors#replays}. */
  public void at(@Nullable Position complete, int replaysNow, long now) {
    setbacks += replaysNow - replays;
    replays = replaysNow;
    if (complete != null && (position == null || !position.covers(complete))) {
      rest(now);
    }
    position = complete;
  }

  /**
   * It needs a copy, of which so many have been thrown away. What its stream went through no longer
   * counts.
   */
  public void lostCopies(int count) {
    setbacks = count;
  }

  /** It has nothing to do, or is not meant to move. */
  public void rest(long now) {
    movedAt = now;
    setbacks = 0;
    copy = null;
    mostRows = 0;
    readingMillis = 0;
  }

  /** Work has moved on that is for this mirror, or that it has to wait for. */
  public void worked(long now) {
    movedAt = setbacks <= MOST_SETBACKS ? now : movedAt;
  }

  /**
   * Returns whether its copy has made progress. Once that is read whole, a sink may sort or index
   * it in one call that shows none, and gets as long for that as the reading took.
   *
   * @param stepsNow rises whenever some of the copy is read
   * @param keptRows for a copy that goes on from an earlier attempt, its rows; else 0
   */
  public boolean copied(Object attempt, long stepsNow, long keptRows, boolean readWhole, long now) {
    if (stepsNow == 0) {
      return false;
    }
    if (!attempt.equals(copy)) {
      copy = attempt;
      steps = 0;
      readAt = now;
    }
    boolean moved;
    if (stepsNow == steps) {
      moved = readWhole && now - readAt < readingMillis;
    } else {
      moved = setbacks <= MOST_SETBACKS || keptRows > mostRows;
      readingMillis = moved ? readingMillis + now - readAt : 0;
      readAt = now;
    }
    steps = stepsNow;
    mostRows = Math.max(mostRows, keptRows);
    movedAt = moved ? now : movedAt;
    return moved;
  }
}
