package dev.tailrace.pipeline.contract;

/**
 * Something that {@code check} has found.
 *
 * @param message the cause and the fix
 */
public record Finding(Level level, String message) {
  public enum Level {
    /** The pipeline, or one of its tables, will not run. */
    PROBLEM,
    WARNING
  }

  public static Finding problem(String message) {
    return new Finding(Level.PROBLEM, message);
  }

  public static Finding warning(String message) {
    return new Finding(Level.WARNING, message);
  }

  public boolean isProblem() {
    return level == Level.PROBLEM;
  }

  /** The same, after the name of what it is about. */
  public Finding about(String subject) {
    return new Finding(level, subject + ": " + message);
  }
}
