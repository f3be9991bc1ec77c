package dev.tailrace.daemon.embed;

import dev.tailrace.builder.ArrowData;
import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.daemon.config.Config;
import dev.tailrace.pipeline.config.Merges;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Intake;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.merge.MetadataColumns;
import dev.tailrace.pipeline.store.LocallyStampedSink;
import dev.tailrace.pipeline.store.Stash;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.vector.VectorSchemaRoot;

/** Hands each commit to a listener, and then stores its checkpoints in the state folder. */
final class ListenerSink extends LocallyStampedSink {
  private record Kind() implements Connector.OfSink<Tailrace.Listener> {
    @Override
    public String type() {
      return "program";
    }

    @Override
    public Class<Tailrace.Listener> configType() {
      return Tailrace.Listener.class;
    }

    @Override
    public Sink create(Tailrace.Listener listener, Feed feed, Context context) {
      return new ListenerSink(listener, feed, context);
    }

    @Override
    public Optional<Object> place(Tailrace.Listener listener, Mode mode) {
      return Optional.empty();
    }
  }

  private final Tailrace.Listener listener;
  private final Stash stash;

  private ListenerSink(Tailrace.Listener listener, Connector.Feed feed, Connector.Context context) {
    super(context);
    this.listener = listener;
    this.stash = new Stash(feed, context);
  }

  static Config.SinkSpec<?> spec(Tailrace.Listener listener) {
    return new Config.SinkSpec<>(
        new Kind(),
        listener,
        Mode.CHANGELOG,
        Intake.ROWS,
        TableSelection.ALL,
        Duration.ofSeconds(1),
        false,
        List.of(),
        Merges.NONE,
        MetadataColumns.NONE);
  }

  @Override
  public TableWriter writer(TableId table, TableSchema schema) {
    return stash.writer();
  }

  @Override
  public TableWriter copyWriter(TableId table, TableSchema schema, String copy) {
    return stash.writer();
  }

  @Override
  public List<Outcome> commit(List<TableCommit> commits) {
    try {
      deliver(
          commits,
          () ->
              commits.forEach(
                  commit -> stash.read(commit.fragments()).forEachRemaining(this::hand)));
      return Collections.nCopies(commits.size(), new Outcome.Done());
    } catch (Fault.Transient e) {
      return Collections.nCopies(commits.size(), new Outcome.Failed(e));
    } finally {
      commits.forEach(commit -> stash.delete(commit.fragments()));
    }
  }

  private void hand(Batch batch) {
    try (batch;
        VectorSchemaRoot rows = ArrowData.export(batch)) {
      listener.take(batch.table(), rows);
    } catch (Exception e) {
      throw new Fault.Fatal(
          "The listener has failed: " + e + ". The next start delivers this commit again.", e);
    }
  }

  @Override
  public void discard(List<Fragment> fragments) {
    stash.delete(fragments);
  }

  @Override
  public Optional<String> olderRows(TableId table, String until) {
    return Optional.of("in whatever the program kept from before _position " + until + ".");
  }
}
