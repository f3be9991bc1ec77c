package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.ByteSize;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Survey;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableLifecycle;
import dev.tailrace.pipeline.state.TableState;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Compares the mirrors with the source's history, catalog and retained log. */
final class SourceWatch {
  private static final Logger LOG = LoggerFactory.getLogger(SourceWatch.class);
  private static final long LOG_CHECK_MILLIS = 2000;

  private final Source source;
  private final Mirrors mirrors;
  private final SinkLinks links;
  private final long surveyMillis;
  private final Set<String> noticed = new HashSet<>();
  private @Nullable Survey survey;
  private Source.@Nullable Log log;
  private @Nullable String waitingFor;
  private boolean prepared;
  private long nextSurvey;
  private long nextLogCheck;

  SourceWatch(Source source, Mirrors mirrors, SinkLinks links, Duration surveyInterval) {
    this.source = source;
    this.mirrors = mirrors;
    this.links = links;
    this.surveyMillis = Math.max(LOG_CHECK_MILLIS, surveyInterval.toMillis());
  }

  Source.@Nullable Log log() {
    return log;
  }

  Optional<Position> oldest() {
    return log == null ? Optional.empty() : log.oldest();
  }

  @Nullable String waitingFor() {
    return waitingFor;
  }

  Set<TableId> tables() {
    return survey == null ? Set.of() : survey.tables();
  }

  boolean everSurveyed() {
    return survey != null;
  }

  /** The next server to answer may be another one. */
  void disconnected() {
    prepared = false;
  }

  /**
   * Does the checks that are due. While a stream runs, its barriers look at the catalog instead.
   */
  void step(long now, boolean streaming) {
    if (!prepared) {
      source.prepare();
      if (survey == null) {
        retryFaulted();
      }
      refresh(now);
      prepared = true;
    } else if (!streaming && now >= nextSurvey) {
      refresh(now);
    } else if (now >= nextLogCheck) {
      readLog(now);
    }
  }

  /** A restart may have brought the fix. */
  private void retryFaulted() {
    mirrors.all().stream()
        .filter(mirror -> mirrors.lifecycle(mirror).pause() == TableLifecycle.Pause.FAULT)
        .forEach(mirrors::resume);
  }

  /** All checks. Every copy and every stream starts with this, so that none goes on past a gap. */
  void refresh(long now) {
    source.checkHistory(mirrors.ledger().positions());
    checkCatalog();
    readLog(now);
    mirrors.closeGaps(oldest());
    nextSurvey = now + surveyMillis;
  }

  void checkCatalog() {
    Survey found = source.discover();
    if (survey == null) {
      refuseMisspelledNames(found);
    }
    survey = found;
    found.notices().stream().filter(notice -> !noticed.contains(notice)).forEach(LOG::warn);
    noticed.clear();
    noticed.addAll(found.notices());

    mirrors.reconcile(found);
    links.all().forEach(link -> link.load(found.tables()));
  }

  /** A named table that was never there is a mistake. One that was mirrored has been dropped. */
  private void refuseMisspelledNames(Survey found) {
    List<TableId> known = mirrors.all().stream().map(Mirror::table).toList();
    for (Survey.Missing missing : found.missing()) {
      if (missing.excusedBy().select(known, null).isEmpty() && links.allEverLoaded()) {
        throw new Fault.Usage(missing.message());
      }
    }
  }

  private void readLog(long now) {
    Source.Log found = source.log().orElse(null);
    log = found;
    nextLogCheck = now + LOG_CHECK_MILLIS;
    String waiting = source.waitingFor().orElse(null);
    if (waiting != null && !waiting.equals(waitingFor)) {
      LOG.info("The copy waits for {}", waiting);
    }
    waitingFor = waiting;
    for (Mirror mirror : mirrors.all()) {
      Position held = mirrors.ledger().held(mirror);
      boolean standing = mirrors.state(mirror) == TableState.PAUSED || !links.of(mirror).up();
      if (found != null
          && held != null
          && standing
          && found.bytesAfter(held) > source.logBudget()) {
        LOG.warn(
            "{}: let go of the log at log_budget ({}); it will be copied again",
            mirror,
            new ByteSize(source.logBudget()));
        mirrors.outdated(mirror, "it let go of the log at log_budget");
      }
    }
  }
}
