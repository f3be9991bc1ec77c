package dev.tailrace.testkit;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Commit;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Origin;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Signal;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.fold.Fold;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.arrow.memory.RootAllocator;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What every mirror sink must do. Each sink's tests extend this. */
public abstract class SinkContract {
  protected static final TableId TABLE = new TableId("public", "t");

  protected final RootAllocator allocator = new RootAllocator();
  protected Path folder = Path.of("");
  protected @Nullable Stamp stamp;
  private @Nullable Sink sink;
  private long tick;

  /** A sink on the place that this test uses. Each call gives a new one, as after a restart. */
  protected abstract Sink create(Connector.Context context);

  /**
   * The table's rows in the order of {@link RandomTable#sorted}, read by other means than the sink;
   * none if it keeps no rows.
   */
  protected abstract Optional<List<String>> read();

  @BeforeEach
  void start(@TempDir Path temporary) {
    folder = temporary;
    restart();
  }

  @AfterEach
  void endsWithAnEmptyAllocator() {
    sink().close();
    allocator.close();
  }

  protected Sink sink() {
    return requireNonNull(sink);
  }

  /** Buffers are tiny, so that small tables take the paths of large ones. */
  protected Connector.Context context(String pipeline) {
    return new Connector.Context(pipeline, folder.resolve("state"), allocator, 2048, 1);
  }

  protected Optional<String> restart() {
    if (sink != null) {
      sink.close();
    }
    sink = create(context("test"));
    return sink.open();
  }

  protected TableCommit stageCopy(TableSchema schema, List<? extends List<?>> rows) {
    Shape shape = new Shape(TABLE, schema, "");
    List<Fragment> fragments = new ArrayList<>();
    for (int part = 0; part < 2; part++) {
      TableWriter writer = sink().writer(shape, new Part(part));
      List<? extends List<?>> half =
          rows.subList(rows.size() * part / 2, rows.size() * (part + 1) / 2);
      for (int from = 0; from < half.size(); from += 700) {
        try (Batch batch =
            Rows.batch(
                TABLE, schema, half.subList(from, Math.min(half.size(), from + 700)), allocator)) {
          writer.apply(batch).check(batch);
        }
      }
      fragments.addAll(writer.finish());
    }
    return new TableCommit(
        stamp,
        Stamp.of(new Tick(++tick), shape, rows.size()),
        List.of(new TableCommit.Replace(fragments)));
  }

  /** Writes windows of changes. A truncate is a window of its own. */
  protected TableCommit stageChanges(List<List<RandomTable.Change>> windows) {
    Shape shape = requireNonNull(stamp).shape();
    Commit commit = new Commit(new Tick(++tick), 0);
    TableWriter writer = sink().writer(shape, Part.STREAM);
    List<TableCommit.Step> steps = new ArrayList<>();
    for (List<RandomTable.Change> window : windows) {
      try (Builder builder = Builder.unbounded(TABLE, Part.STREAM, shape.schema(), allocator)) {
        if (window.get(0).operation() == null) {
          writer.apply(
              Batch.control(
                  new Origin(TABLE, Part.STREAM, 0, commit.position(), null),
                  new Signal.Truncate(commit, 0)));
          steps.add(new TableCommit.Truncate());
          continue;
        }
        window.forEach(change -> change.write(shape.schema(), commit, 0, builder));
        try (Batch changes = builder.take();
            Batch folded = Fold.of(List.of(changes), allocator)) {
          if (folded.rows() > 0) {
            writer.apply(folded).check(folded);
          }
        }
      }
    }
    steps.add(new TableCommit.Apply(writer.finish()));
    return new TableCommit(stamp, Stamp.of(commit.position(), shape, 0), steps);
  }

  protected void commit(TableCommit commit) {
    assertThat(sink().commit(List.of(commit))).containsExactly(new Outcome.Done());
    stamp = commit.next();
  }

  protected static List<RandomTable.Change> window(RandomTable table, int changes) {
    return Stream.generate(table::change).limit(changes).toList();
  }

  /** A table with some rows, which the sink has a copy of. */
  protected RandomTable copied(long seed, boolean keyed) {
    RandomTable table = new RandomTable(new Random(seed), 200, keyed);
    window(table, 400);
    commit(stageCopy(table.schema(), table.rows()));
    return table;
  }

  protected void assertRows(List<? extends List<?>> expected) {
    read().ifPresent(rows -> assertThat(rows).isEqualTo(RandomTable.sorted(expected)));
  }

  @Test
  void startsEmptyAndKeepsStampAndProgressOverARestart() {
    assertThat(restart()).isEmpty();
    assertThat(sink().stored(TABLE)).isEmpty();
    RandomTable table = copied(1, true);
    sink().store("first");
    sink().store("second é");
    assertThat(restart()).contains("second é");
    assertThat(sink().stored(TABLE)).contains(new Sink.Stored(requireNonNull(stamp), null));
    assertRows(table.rows());
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void followsAnyChangesThroughWindowsTruncatesAndRestarts(boolean keyed) {
    Random random = new Random(7);
    RandomTable table = copied(7, keyed);
    for (int round = 0; round < 25; round++) {
      List<List<RandomTable.Change>> windows = new ArrayList<>();
      for (int i = random.nextInt(4); i >= 0; i--) {
        windows.add(
            random.nextInt(12) == 0
                ? List.of(table.truncate())
                : window(table, 1 + random.nextInt(80)));
      }
      commit(stageChanges(windows));
      assertRows(table.rows());
      if (random.nextInt(3) == 0) {
        restart();
      }
    }
    assertThat(sink().stored(TABLE).map(Sink.Stored::stamp)).contains(stamp);
  }

  @Test
  void stagedWorkIsOutOfSightAndACopyReplacesEverything() {
    RandomTable table = copied(2, true);
    List<List<@Nullable Object>> before = table.rows();
    stageChanges(List.of(window(table, 50)));
    TableCommit copy =
        stageCopy(
            new TableSchema(List.of(ColumnSpec.of("n", Kind.STRING)), List.of()),
            List.of(List.of("only")));
    assertRows(before);
    commit(copy);
    assertRows(List.of(List.of("only")));
  }

  @Test
  void theExpectedStampFencesASecondWriter() {
    RandomTable table = copied(3, true);
    TableCommit late = stageCopy(table.schema(), List.of());
    commit(stageChanges(List.of(window(table, 50))));
    assertThat(sink().commit(List.of(late))).singleElement().isInstanceOf(Outcome.Failed.class);
    assertThat(sink().stored(TABLE).map(Sink.Stored::stamp)).contains(stamp);
    assertRows(table.rows());
  }

  @Test
  void theReceiptShowsABatchThatChangedInMemory() {
    TableSchema schema = new TableSchema(List.of(ColumnSpec.of("n", Kind.INT64)), List.of());
    TableWriter writer = sink().writer(new Shape(TABLE, schema, ""), new Part(0));
    try (Batch batch = Rows.batch(TABLE, schema, List.of(List.of(1L)), allocator)) {
      batch.column(0).values().setLong(0, 3);
      assertThatThrownBy(() -> writer.apply(batch).check(batch))
          .isInstanceOf(DamagedBatchException.class);
    } finally {
      writer.abort();
    }
  }
}
