package dev.tailrace.testkit.sim;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.testkit.ListMirror;
import dev.tailrace.testkit.RandomTable;
import dev.tailrace.testkit.Replay;
import dev.tailrace.testkit.Tick;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.ArrowBuf;
import org.jspecify.annotations.Nullable;

/**
 * A sink in memory, which outlives the daemon. It checks every commit against the source's history.
 */
final class ModelSink implements Sink {
  /** Of a changelog, the rows are all that it has ever got. */
  record Table(Stamp stamp, List<List<@Nullable Object>> rows) {}

  /** The rows that a writer added, or all rows of a mirror after a stream's changes. */
  private record Content(List<List<@Nullable Object>> rows) implements Fragment {}

  private final Database database;
  private final Chaos chaos;
  final Mode mode;
  final Map<TableId, Table> tables = new TreeMap<>();
  private final Map<TableId, Table> previous = new HashMap<>();
  @Nullable String progress;
  int copies;
  int commits;

  /** Copies that came after changes in one commit. */
  int bridged;

  /** Batches that writers have taken, committed or not. */
  int applied;

  boolean damageNext;

  ModelSink(Database database, Chaos chaos, Mode mode) {
    this.mode = mode;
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
  public TableWriter writer(TableId table, TableSchema schema) {
    Table base = mode == Mode.MIRROR ? tables.get(table) : null;
    return writer(new ListMirror(base == null ? List.of() : base.rows()));
  }

  @Override
  public TableWriter copyWriter(TableId table, TableSchema schema, String copy) {
    return writer(new ListMirror(List.of()));
  }

  @Override
  public Optional<String> olderRows(TableId table, String until) {
    return Optional.empty();
  }

  /** A table's rows, as a reader of this sink would have them. */
  List<String> contents(TableId table) {
    return contents(requireNonNull(tables.get(table)));
  }

  private List<String> contents(Table table) {
    if (mode == Mode.MIRROR) {
      return RandomTable.sorted(table.rows());
    }
    TableSchema schema = table.stamp().shape().schema();
    List<String> names =
        Stream.concat(ChangeRows.ADDED.columns().stream(), schema.columns().stream())
            .map(ColumnSpec::name)
            .toList();
    List<Map<String, @Nullable String>> log = new ArrayList<>();
    for (List<@Nullable Object> row : table.rows()) {
      Map<String, @Nullable String> cells = new HashMap<>();
      IntStream.range(0, names.size())
          .forEach(i -> cells.put(names.get(i), Objects.toString(row.get(i), null)));
      log.add(cells);
    }
    return Replay.of(
        log,
        names.subList(ChangeRows.ADDED.size(), names.size()),
        schema.key().stream().map(i -> schema.column(i).name()).toList(),
        com.fasterxml.jackson.databind.JsonNode::asText);
  }

  /**
   * A changelog must get every change since its last commit, in order; or none, before a copy that
   * the user asked for.
   */
  private void checkChanges(TableCommit commit, Stamp old, List<List<@Nullable Object>> added) {
    List<String> expected = new ArrayList<>();
    for (long tick = Tick.of(old).number() + 1; tick <= Tick.of(commit.next()).number(); tick++) {
      List<Database.Logged> changes = database.at(tick).changes();
      for (int i = 0; i < changes.size(); i++) {
        if (changes.get(i).table().equals(commit.table())) {
          expected.add(
              List.of(
                      Objects.toString(changes.get(i).change().operation(), "truncate")
                          .toLowerCase(Locale.ROOT),
                      new Tick(tick).label(),
                      i)
                  .toString());
        }
      }
    }
    List<String> got = added.stream().map(row -> row.subList(0, 3).toString()).toList();
    // No transaction has a snapshot's position.
    int copy =
        database.at(Tick.of(commit.next()).number()).changes().isEmpty()
            ? got.indexOf(List.of("truncate", Tick.of(commit.next()).label(), 0).toString())
            : -1;
    copies += copy >= 0 ? 1 : 0;
    bridged += copy > 0 ? 1 : 0;
    if (copy != 0 || !database.resynced.contains(commit.table())) {
      assertThat(copy < 0 ? got : got.subList(0, copy))
          .as("the changes of %s", commit.table())
          .isEqualTo(expected);
    }
  }

  private TableWriter writer(ListMirror mirror) {
    return new TableWriter() {
      @Override
      public Receipt apply(Batch batch) {
        chaos.maybeFail();
        if (batch.rows() > 0 && (damageNext || chaos.oneIn(100))) {
          damageNext = false;
          ArrowBuf values = batch.column(batch.schema().size() - 2).values();
          // Not a plain flip, which a second sink with the same batch would undo.
          values.setByte(0, values.getByte(0) + 1);
          return Receipt.of(batch, "model");
        }
        // Another sink may have damaged the memory that it shares, which the receipt will show.
        if (batch.computeChecksum() == batch.checksum()) {
          mirror.apply(batch);
        }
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
        new ArrayList<>(
            commit.fragments().stream()
                .flatMap(fragment -> ((Content) fragment).rows().stream())
                .toList());
    if (mode == Mode.CHANGELOG && old != null) {
      checkChanges(commit, old.stamp(), rows);
      rows.addAll(0, old.rows());
    }
    Tick at = Tick.of(commit.next());
    Database.Version truth = requireNonNull(database.at(at.number()).tables().get(commit.table()));
    assertThat(contents(new Table(commit.next(), rows)))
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
