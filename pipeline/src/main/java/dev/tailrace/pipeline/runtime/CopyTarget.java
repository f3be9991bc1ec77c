package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.state.Mirror;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One mirror's share of a copy. The copy's threads fill it, and the pipeline may cancel it at any
 * time.
 */
final class CopyTarget {
  private final Mirror mirror;
  private final Sink sink;
  private final List<Fragment> fragments = new ArrayList<>();
  private final AtomicLong rows = new AtomicLong();
  private volatile long estimatedRows;
  private volatile boolean cancelled;

  CopyTarget(Mirror mirror, Sink sink) {
    this.mirror = mirror;
    this.sink = sink;
  }

  Mirror mirror() {
    return mirror;
  }

  Sink sink() {
    return sink;
  }

  long rows() {
    return rows.get();
  }

  void receipted(long more) {
    rows.addAndGet(more);
  }

  long estimatedRows() {
    return estimatedRows;
  }

  void estimate(long total) {
    estimatedRows = total;
  }

  boolean cancelled() {
    return cancelled;
  }

  void cancel() {
    cancelled = true;
  }

  synchronized void add(List<Fragment> more) {
    fragments.addAll(more);
  }

  synchronized List<Fragment> fragments() {
    return List.copyOf(fragments);
  }

  /** Only for a copy that was never sent to a commit. */
  synchronized void discard() {
    sink.discard(List.copyOf(fragments));
    fragments.clear();
  }
}
