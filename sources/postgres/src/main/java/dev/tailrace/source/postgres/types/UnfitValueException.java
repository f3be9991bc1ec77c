package dev.tailrace.source.postgres.types;

/**
 * A value that its column's Arrow type cannot hold. The message describes it, without giving it
 * away.
 */
public final class UnfitValueException extends RuntimeException {
  private final boolean fitsAsText;

  UnfitValueException(String description, boolean fitsAsText) {
    super(description);
    this.fitsAsText = fitsAsText;
  }

  public boolean fitsAsText() {
    return fitsAsText;
  }
}
