package dev.tailrace.pipeline.contract;

import java.util.Locale;

/** What a sink keeps of a table. */
public enum Mode {
  /** Its rows as they are now. */
  MIRROR,
  /** Each of its changes once, as rows that are only ever added. */
  CHANGELOG;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
