package dev.tailrace.pipeline.buffer;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.SortKey;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BufferingTest {
  private static final TableId TABLE = new TableId("public", "t");
  private static final TableSchema SCHEMA =
      new TableSchema(
          List.of(
              ColumnSpec.of("n", Kind.INT32),
              ColumnSpec.of("text", Kind.STRING),
              ColumnSpec.of("zero", Kind.FLOAT64)),
          List.of());

  @TempDir Path root;
  // Far less than the rows take.
  private final RootAllocator allocator = new RootAllocator(40 << 20);

  @AfterEach
  void endsWithAnEmptyAllocator() {
    allocator.close();
  }

  private static Position noPosition(byte[] bytes) {
    throw new AssertionError();
  }

  private Execution start() {
    return Execution.start(root, BufferingTest::noPosition, allocator);
  }

  private static List<List<Object>> rows(Random random, int count) {
    return Stream.generate(
            () ->
                Arrays.<Object>asList(
                    random.nextInt(20) == 0 ? null : random.nextInt(300),
                    "row " + random.nextInt(4),
                    random.nextBoolean() ? 0.0 : -0.0))
        .limit(count)
        .toList();
  }

  private long process(Buffering work, List<List<Object>> rows, Execution execution) {
    try (Batch batch = Batch.fromRows(TABLE, SCHEMA, rows, allocator)) {
      return work.process(batch, execution);
    }
  }

  private static List<List<Object>> output(Buffering work, List<Long> states, Execution execution) {
    List<List<Object>> rows = new ArrayList<>();
    for (long unit : work.combine(states, execution)) {
      long expected = rows.size() + work.estimate(unit, execution);
      work.finalizeUnit(unit, execution)
          .forEachRemaining(
              batch -> {
                try (batch) {
                  rows.addAll(batch.view().toRows());
                }
              });
      assertThat(rows).hasSize((int) expected);
    }
    return rows;
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 5, 70})
  void sortAndDistinctAgreeWithAListOverAnyNumberOfRuns(int runs) {
    Random random = new Random(runs);
    List<List<List<Object>>> input =
        IntStream.range(0, runs).mapToObj(run -> rows(random, random.nextInt(4) * 300)).toList();
    List<List<Object>> all = input.stream().flatMap(List::stream).toList();
    Execution execution = start();
    Sort sort = Sort.by(SortKey.descending(0));
    assertThat(sort.bind(SCHEMA)).isEqualTo(SCHEMA);
    assertThat(
            output(
                sort,
                input.stream().map(rows -> process(sort, rows, execution)).toList(),
                execution))
        .isEqualTo(
            all.stream()
                .sorted(
                    Comparator.comparing(
                        row -> (Integer) row.get(0),
                        Comparator.nullsFirst(Comparator.reverseOrder())))
                .toList());
    List<List<Object>> distinct =
        output(
            Sort.distinct(),
            input.stream().map(rows -> process(Sort.distinct(), rows, execution)).toList(),
            execution);
    assertThat(Set.copyOf(distinct)).hasSameSizeAs(distinct).isEqualTo(Set.copyOf(all));
    execution.remove();
    assertThat(root).isEmptyDirectory();
  }

  @Test
  void aSortTakesMoreRowsThanFitInMemory() {
    Random random = new Random(1);
    Execution execution = start();
    Sort sort = Sort.by(SortKey.ascending(0));
    String large = "x".repeat(10_000);
    List<Long> states =
        IntStream.range(0, 40)
            .mapToObj(
                run ->
                    process(
                        sort,
                        Stream.generate(() -> List.<Object>of(random.nextInt(), large, 0.0))
                            .limit(250)
                            .toList(),
                        execution))
            .toList();
    List<Integer> keys = new ArrayList<>();
    sort.finalizeUnit(sort.combine(states, execution).get(0), execution)
        .forEachRemaining(
            batch -> {
              try (batch) {
                IntStream.range(0, batch.rows())
                    .forEach(row -> keys.add(batch.column(0).getInt(row)));
              }
            });
    assertThat(keys).hasSize(10_000).isSorted();
    execution.remove();
  }

  @Test
  void stateIsReachedFromOtherThreadsAndAfterARestartButNotFromOtherExecutions() {
    Execution first = start();
    Execution other = start();
    process(Sort.distinct(), rows(new Random(9), 5), other);
    IntStream.range(0, 8)
        .parallel()
        .forEach(
            n -> {
              try (Execution again =
                  Execution.open(root, first.id(), BufferingTest::noPosition, allocator)) {
                process(Sort.distinct(), List.of(List.of(n, "", 0.0)), again);
              }
            });
    first.close();
    Execution restarted = Execution.open(root, first.id(), BufferingTest::noPosition, allocator);
    assertThat(output(Sort.distinct(), restarted.states(), restarted))
        .extracting(row -> row.get(0))
        .containsExactly(0, 1, 2, 3, 4, 5, 6, 7);
    restarted.remove();
    assertThatThrownBy(() -> Execution.open(root, first.id(), BufferingTest::noPosition, allocator))
        .hasMessageContaining("no execution");
    assertThat(other.states()).hasSize(1);
    other.remove();
  }

  @Test
  void aChangedByteAndAKeyThatIsNoColumnAreErrors() throws IOException {
    Execution execution = start();
    long state = process(Sort.distinct(), rows(new Random(2), 100), execution);
    Path file = root.resolve(execution.id().toString()).resolve(state + ".segments");
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length / 2]++;
    Files.write(file, bytes);
    assertThatThrownBy(() -> execution.read(state).next())
        .isInstanceOf(DamagedBatchException.class);
    assertThatThrownBy(() -> Sort.by(SortKey.ascending(3)).bind(SCHEMA))
        .hasMessageContaining("3 columns");
    execution.remove();
  }
}
