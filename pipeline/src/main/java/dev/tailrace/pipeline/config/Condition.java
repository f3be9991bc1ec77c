package dev.tailrace.pipeline.config;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What {@code where} asks of one column: every test must pass. Values are as typed. */
public record Condition(List<Test> tests) {
  public enum Operator {
    IN,
    NOT,
    GT,
    GTE,
    LT,
    LTE
  }

  /** Only {@code IN} and {@code NOT} take several values, or null. */
  public record Test(Operator operator, List<@Nullable String> values) {}
}
