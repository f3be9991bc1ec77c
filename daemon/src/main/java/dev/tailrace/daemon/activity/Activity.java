package dev.tailrace.daemon.activity;

import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.state.Event;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.commons.lang3.concurrent.BasicThreadFactory;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes a running pipeline's events and figures into their logs, on a thread of its own. */
public final class Activity implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Activity.class);

  private final Supplier<Pipeline> present;
  private final boolean lasting;
  private final EventLog events;
  private final SampleLog samples;
  private final Conditions conditions = new Conditions();
  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(
          BasicThreadFactory.builder().namingPattern("tailrace-activity").daemon(true).build());

  private Pipeline pipeline;
  private Rates.Counts counts = noCounts();
  private long step = step(System.currentTimeMillis());
  private volatile @Nullable Rates rates;

  /**
   * The caller holds the state folder's lock.
   *
   * @param present gives another pipeline after a reload
   * @param lasting whether its start and end are news, unlike those of a run that ends by itself
   */
  public Activity(Supplier<Pipeline> present, boolean lasting, Path stateDir) {
    this.present = present;
    this.lasting = lasting;
    this.pipeline = present.get();
    this.events = new EventLog(stateDir);
    this.samples = new SampleLog(stateDir);
    if (lasting) {
      events.add(List.of(event(Event.Kind.STARTED, "the daemon has started")));
    }
    var unused = thread.scheduleWithFixedDelay(this::tick, 1, 2, TimeUnit.SECONDS);
  }

  /** Oldest first. */
  public List<Event> events() {
    return events.events();
  }

  /** See {@link SampleLog#last}. */
  public List<Sample> samples(long seconds) {
    return samples.last(seconds, System.currentTimeMillis() / 1000);
  }

  /** Null until the first sample. */
  public @Nullable Rates rates() {
    return rates;
  }

  private synchronized void tick() {
    try {
      if (!thread.isShutdown()) {
        record();
      }
    } catch (RuntimeException e) {
      // An executor would drop the task without a word.
      LOG.warn("The page's charts and events lack a moment. The pipeline goes on.", e);
    }
  }

  private void record() {
    List<Event> news = new ArrayList<>(pipeline.takeEvents());
    Pipeline latest = present.get();
    if (!latest.equals(pipeline)) {
      pipeline = latest;
      counts = noCounts();
      news.add(
          event(Event.Kind.STARTED, "the pipeline starts anew, for a reload or a new assignment"));
      news.addAll(pipeline.takeEvents());
    }
    Status status = pipeline.status();
    long now = System.currentTimeMillis();
    news.addAll(conditions.changes(status, now));
    events.add(news);
    if (step != step(now)) {
      step = step(now);
      sample(status);
    }
  }

  private void sample(Status status) {
    Rates.Counts latest =
        new Rates.Counts(System.nanoTime(), pipeline.newChanges(), status.rowsRead());
    Rates since = latest.since(counts);
    counts = latest;
    rates = since;
    samples.add(
        new Sample(
            step * SampleLog.STEP_SECONDS,
            since.changes(),
            status.highestLagSeconds(),
            status.logHeldBytes()));
  }

  private static long step(long millis) {
    return millis / 1000 / SampleLog.STEP_SECONDS;
  }

  private static Rates.Counts noCounts() {
    return new Rates.Counts(System.nanoTime(), Map.of(), 0);
  }

  private static Event event(Event.Kind kind, String text) {
    return new Event(System.currentTimeMillis(), kind, null, null, text);
  }

  /** Takes in the last events, and what ended the pipeline. */
  @Override
  public synchronized void close() {
    tick();
    thread.shutdownNow();
    try {
      var unused = pipeline.ended().getNow(null);
      if (lasting) {
        events.add(List.of(event(Event.Kind.STOPPED, "the daemon has stopped")));
      }
    } catch (CompletionException e) {
      String why = Objects.requireNonNullElse(e.getCause(), e).getMessage();
      events.add(List.of(event(Event.Kind.ERROR, "the pipeline has stopped: " + why)));
    }
  }
}
