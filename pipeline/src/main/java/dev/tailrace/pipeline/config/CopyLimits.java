package dev.tailrace.pipeline.config;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What a copy may ask of its source.
 *
 * @param autoLimit the bytes that are copied again for one cause without being asked
 * @param snapshotAge after which a copy goes on under a new snapshot
 */
public record CopyLimits(
    int parallelism, @Nullable Rate maxRate, ByteSize autoLimit, Duration snapshotAge) {
  /** More than four readers would compete with the source's own work. */
  public static final CopyLimits DEFAULT =
      new CopyLimits(
          Math.min(4, Runtime.getRuntime().availableProcessors()),
          null,
          new ByteSize(50L << 30),
          Duration.ofMinutes(30));
}
