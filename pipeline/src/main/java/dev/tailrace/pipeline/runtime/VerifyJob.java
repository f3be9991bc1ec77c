package dev.tailrace.pipeline.runtime;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Verified;
import dev.tailrace.pipeline.verify.Report;
import dev.tailrace.pipeline.verify.Verdict;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One request to verify, from a user or the schedule: the mirrors that are left, and what was
 * found.
 */
final class VerifyJob {
  private static final Logger LOG = LoggerFactory.getLogger(VerifyJob.class);
  private static final int MOST_TRIES = 4;

  final Command.Verify command;
  private final @Nullable CompletableFuture<Report> reply;
  private final Detour detour;
  private final LongSupplier clockMillis;
  private final Set<Mirror> left;
  private final Map<Mirror, Verdict> verdicts = new TreeMap<>();
  // What was found before a repair. The mirror is then compared again.
  private final Map<Mirror, Verdict> repaired = new HashMap<>();
  private final Map<Mirror, Integer> tries = new HashMap<>();

  VerifyJob(
      Command.Verify command,
      @Nullable CompletableFuture<Report> reply,
      List<Mirror> mirrors,
      Detour detour,
      LongSupplier clockMillis) {
    this.command = command;
    this.reply = reply;
    this.detour = detour;
    this.clockMillis = clockMillis;
    this.left = new TreeSet<>(mirrors);
  }

  boolean isUnasked() {
    return reply == null;
  }

  /**
   * Those that have no verdict, and are in no round. The caller takes those out that it starts one
   * for.
   */
  Set<Mirror> left() {
    return left;
  }

  boolean repairs(Mirror mirror) {
    return command.repair() && !repaired.containsKey(mirror);
  }

  void skip(Mirror mirror, String why) {
    left.remove(mirror);
    verdicts.put(mirror, Verdict.unverified(mirror, why));
    if (isUnasked()) {
      LOG.warn("{}: not verified: {}", mirror, why);
    }
  }

  void retry(Mirror mirror, String why) {
    if (tries.merge(mirror, 1, Integer::sum) < MOST_TRIES) {
      left.add(mirror);
    } else {
      skip(mirror, why);
    }
  }

  void failed(Mirror mirror, RuntimeException error) {
    if (error instanceof Fault.Usage && reply != null) {
      reply.completeExceptionally(error);
    } else {
      retry(mirror, String.valueOf(error.getMessage()));
    }
  }

  void repaired(Mirror mirror, Verdict before) {
    repaired.put(mirror, before);
    left.add(mirror);
  }

  void found(Mirror mirror, Verdict verdict) {
    boolean equal = verdict.outcome() == Verdict.Outcome.EQUAL;
    Verdict before = repaired.get(mirror);
    if (!equal || !command.isPartial()) {
      detour
          .mirrors()
          .verified(
              mirror,
              new Verified(
                  equal ? Verified.Outcome.EQUAL : Verified.Outcome.DIFFERS,
                  clockMillis.getAsLong(),
                  verdict.differingKeys()));
      detour.links().of(mirror).saveSoon();
    }
    if (!equal && isUnasked()) {
      LOG.warn(
          "{}: differs from the source. `tailrace verify` names the rows, and with --repair writes them again.",
          mirror);
    }
    if (!equal && repairs(mirror)) {
      detour.copyInstead(mirror, "verify found more damage than it repairs row by row");
      verdicts.put(
          mirror,
          verdict.as(
              Verdict.Outcome.DIFFERS,
              (verdict.note() == null ? "" : verdict.note() + "; ") + "it will be copied again"));
    } else {
      verdicts.put(
          mirror,
          before == null
              ? verdict
              : equal
                  ? before.as(Verdict.Outcome.REPAIRED, null)
                  : verdict.as(
                      Verdict.Outcome.DIFFERS,
                      requireNonNullElse(verdict.note(), "it still differs after its repair")));
    }
  }

  /** For when no round is under way. */
  boolean finish() {
    if (reply != null && left.isEmpty()) {
      reply.complete(new Report(Report.VERSION, List.copyOf(verdicts.values())));
    }
    return left.isEmpty() || (reply != null && reply.isDone());
  }
}
