package dev.tailrace.builder;

/**
 * When a builder cuts a batch.
 *
 * @param maxBytes a rough bound on the bytes of values, which the last row may pass; 0 for none
 */
public record BatchLimits(int maxRows, long maxBytes) {
  public static final BatchLimits DEFAULT = new BatchLimits(65_536, 8 << 20);
  public static final BatchLimits NONE = new BatchLimits(Integer.MAX_VALUE, 0);

  public BatchLimits {
    if (maxRows < 1 || maxBytes < 0) {
      throw new IllegalArgumentException("max_rows must be at least 1, and max_bytes at least 0");
    }
  }
}
