package dev.tailrace.testkit.sim;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.testkit.ListMirror;
import dev.tailrace.testkit.RandomTable;
import dev.tailrace.testkit.Tick;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.arrow.memory.ArrowBuf;
import org.jspecify.annotations.Nullable;

/**
 * A sink in memory, which outlives the daemon. It checks every commit against the source's history.
 */
final class ModelSink implements Sink {
  record Table(Stamp stamp, List<List<@Nullable Object>> rows) {}

  /** The rows of a range, or all rows after a stream's changes. */
  private record Content(List<List<@Nullable Object>> rows) implements Fragment {}

  private final Database database;
  private final Chaos chaos;
  final Map<TableId, Table> tables = new TreeMap<>();
  private final Map<TableId, Table> previous = new HashMap<>();
  @Nullable String progress;
  int copies;
  int commits;

  /** Batches that writers have taken, committed or not. */
  int applied;

  boolean damageNext;

  ModelSink(Database database, Chaos chaos) {
    this.database = database;
    this.chaos = chaos;
  }

  /** Someone undoes a table's last commit. */
  void rollBack(TableId table) {
    tables.compute(table, (id, now) -> previous.get(id));
  }

  @Override
  public Optional<String> open() {
    chaos.maybeFail();
    return Optional.ofNullable(progress);
  }

  @Override
  public Optional<Stored> stored(TableId table) {
    chaos.maybeFail();
    return Optional.ofNullable(tables.get(table)).map(found -> new Stored(found.stamp(), null));
  }

  @Override
  public TableWriter writer(Shape shape, Part part) {
    Table base = part.isStream() ? tables.get(shape.table()) : null;
    ListMirror mirror = new ListMirror(base == null ? List.of() : base.rows());
    return new TableWriter() {
      @Override
      public Receipt apply(Batch batch) {
        chaos.maybeFail();
        if (batch.rows() > 0 && (damageNext || chaos.oneIn(100))) {
          damageNext = false;
          ArrowBuf values = batch.column(1).values();
          // Not a plain flip, which a second sink with the same batch would undo.
          values.setByte(0, values.getByte(0) + 1);
          return Receipt.of(batch, "model");
        }
        mirror.apply(batch);
        applied++;
        return Receipt.of(batch, "model");
      }

      @Override
      public List<Fragment> finish() {
        return List.of(new Content(mirror.rows()));
      }

      @Override
      public void abort() {}
    };
  }

  @Override
  public List<Outcome> commit(List<TableCommit> all) {
    return all.stream().map(this::commit).toList();
  }

  private Outcome commit(TableCommit commit) {
    chaos.maybeCrash();
    Table old = tables.get(commit.table());
    RuntimeException lost = new Fault.Transient("the commit timed out");
    if (!Objects.equals(commit.expected(), old == null ? null : old.stamp()) || chaos.oneIn(80)) {
      return new Outcome.Failed(lost);
    }
    if (chaos.oneIn(80)) {
      return new Outcome.Unknown(lost);
    }
    if (chaos.oneIn(80)) {
      return new Outcome.Failed(new Fault.Conflict("another program compacted the table"));
    }
    List<List<@Nullable Object>> rows =
        commit.fragments().stream()
            .flatMap(fragment -> ((Content) fragment).rows().stream())
            .toList();
    Tick at = Tick.of(commit.next());
    Database.Version truth = requireNonNull(database.at(at.number()).tables().get(commit.table()));
    assertThat(RandomTable.sorted(rows))
        .as("%s at %s", commit.table(), at)
        .isEqualTo(RandomTable.sorted(truth.rows()));
    assertThat(commit.next().shape()).isEqualTo(truth.shape());
    assertThat(commit.next().rows()).isEqualTo(rows.size());
    assertThat(old == null || at.covers(Tick.of(old.stamp())))
        .as("the mirror never goes back")
        .isTrue();
    previous.compute(commit.table(), (id, older) -> old);
    tables.put(commit.table(), new Table(commit.next(), rows));
    commits++;
    copies += commit.steps().get(0) instanceof TableCommit.Replace ? 1 : 0;
    chaos.maybeCrash();
    return chaos.oneIn(40) ? new Outcome.Unknown(lost) : new Outcome.Done();
  }

  @Override
  public void discard(List<Fragment> fragments) {}

  @Override
  public void store(String record) {
    chaos.maybeCrash();
    chaos.maybeFail();
    progress = record;
    chaos.maybeCrash();
  }

  @Override
  public void close() {}
}
