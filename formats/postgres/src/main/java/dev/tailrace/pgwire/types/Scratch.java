package dev.tailrace.pgwire.types;

/** A buffer that a decoder uses again for each value. One for a large value is not kept. */
final class Scratch {
  private static final int KEPT_BYTES = 64 << 10;
  private byte[] kept = new byte[0];

  byte[] atLeast(int length) {
    if (length > KEPT_BYTES) {
      return new byte[length];
    }
    if (length > kept.length) {
      kept = new byte[Math.max(length, kept.length * 2)];
    }
    return kept;
  }
}
