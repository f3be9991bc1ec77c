package dev.tailrace.pipeline.state;

/**
 * Where the schedule of {@code verify} stands. It is stored, so that restarts put nothing off.
 *
 * @param sinceMillis when the present interval began
 * @param savedBytes what earlier intervals have left of their budget
 */
public record VerifyCredit(long sinceMillis, long savedBytes) {}
