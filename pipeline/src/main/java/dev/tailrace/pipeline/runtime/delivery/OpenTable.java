package dev.tailrace.pipeline.runtime.delivery;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One table's uncommitted changes in one sink, which its writer has put on disk. */
abstract sealed class OpenTable permits OpenMirror, OpenChangelog {
  final Sink sink;

  /** The table's rows once all this is committed. */
  long rows;

  /** What it was not sent, by then. */
  Stamp.@Nullable Omissions omissions;

  private @Nullable TableWriter writer;
  private TableCommit.@Nullable Evolve first;

  OpenTable(Sink sink, Stamp stamp) {
    this.sink = sink;
    this.rows = stamp.rows();
    this.omissions = stamp.omissions();
  }

  /** Has the commit start with this step. It comes before any change. */
  final void evolve(TableId table, TableCommit.Evolve step) {
    writer = sink.writer(table, step);
    first = step;
  }

  /** The steps that commit all changes so far; none if there is nothing to commit. */
  final List<TableCommit.Step> finish() {
    return Stream.<TableCommit.Step>concat(Stream.ofNullable(first), finishChanges().stream())
        .toList();
  }

  /** Takes a window or a truncate. The caller keeps the batch. */
  abstract void add(Batch batch, Shape shape);

  abstract List<TableCommit.Step> finishChanges();

  final void write(Batch batch, TableSchema schema) {
    if (writer == null) {
      writer = sink.writer(batch.table(), schema);
    }
    writer.apply(batch).check(batch);
  }

  final void omitCopy(Position at, Stamp.@Nullable Change cause) {
    omissions =
        new Stamp.Omissions(
            at + (cause == null ? "" : " (" + cause.what() + ")"),
            omissions == null ? null : omissions.truncate());
  }

  /** Ends the writer, if anything was written. */
  final Optional<List<Fragment>> finishWriter() {
    Optional<List<Fragment>> fragments = Optional.ofNullable(writer).map(TableWriter::finish);
    writer = null;
    return fragments;
  }

  void abort() {
    if (writer != null) {
      writer.abort();
    }
    writer = null;
  }
}
