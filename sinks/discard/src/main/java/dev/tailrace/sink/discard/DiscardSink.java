package dev.tailrace.sink.discard;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.store.Stamps;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/**
 * Gives a receipt for every batch and keeps no row. Its stamps, which count the rows, are in one
 * file.
 */
final class DiscardSink implements Sink, TableWriter {
  private final Path file;
  private Stamps stamps = Stamps.NONE;

  DiscardSink(Path file) {
    this.file = file;
  }

  @Override
  public Optional<String> open() {
    stamps = Stamps.read(file);
    return Optional.ofNullable(stamps.progress());
  }

  @Override
  public Optional<Stored> stored(TableId table) {
    return stamps.stored(table);
  }

  @Override
  public TableWriter writer(TableId table, TableSchema schema) {
    return this;
  }

  @Override
  public TableWriter copyWriter(TableId table, TableSchema schema, String copy) {
    return this;
  }

  @Override
  public Receipt apply(Batch batch) {
    return Receipt.of(batch, "nowhere");
  }

  @Override
  public List<Fragment> finish() {
    return List.of();
  }

  @Override
  public void abort() {}

  @Override
  public List<Outcome> commit(List<TableCommit> commits) {
    try {
      stamps = stamps.after(commits).write(file);
      return Collections.nCopies(commits.size(), new Outcome.Done());
    } catch (Fault e) {
      return Collections.nCopies(commits.size(), new Outcome.Failed(e));
    }
  }

  @Override
  public void discard(List<Fragment> fragments) {}

  @Override
  public void store(String progress) {
    stamps = stamps.withProgress(progress).write(file);
  }

  @Override
  public Optional<String> olderRows(TableId table, String until) {
    return Optional.empty();
  }

  @Override
  public void close() {}
}
