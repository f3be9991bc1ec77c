package dev.tailrace.pipeline.verify;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.SortKey;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.buffer.Sort;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Finds the keys at which two tallies differ. Only the rows of buckets whose sums differ are
 * sorted.
 */
public final class Comparison {
  /** Past this, a new copy is the better repair, and the keys would outgrow memory. */
  private static final int MOST_KEPT = 1 << 20;

  private static final int EXAMPLES = 20;
  private static final int LONGEST_KEY = 200;

  /** The rows of one side that have one key. */
  private static final class Group {
    final BitSet parts = new BitSet();
    long rows;
    long sum;

    void clear() {
      parts.clear();
      rows = 0;
      sum = 0;
    }
  }

  /** What is known of one side. */
  private static final class Side {
    final Tally tally;
    final Group group = new Group();
    final BitSet parts = new BitSet();
    final BitSet exampleParts = new BitSet();
    final Map<Long, List<@Nullable String>> exampleRows = new ConcurrentHashMap<>();

    Side(Tally tally) {
      this.tally = tally;
    }
  }

  private final TableSchema schema;
  private final Side source;
  private final Side sink;
  private final Map<Difference.Way, Long> counts = new EnumMap<>(Difference.Way.class);
  private final Map<Long, Difference.Way> examples = new LinkedHashMap<>();
  private long[] keys = new long[16];
  private long differing;

  public Comparison(TableSchema schema, Tally source, Tally sink, Execution execution) {
    this.schema = schema;
    this.source = new Side(source);
    this.sink = new Side(sink);
    Sort sort = Sort.by(SortKey.ascending(Tally.KEY));
    List<Long> runs = new ArrayList<>();
    try (Builder out =
        Tally.builder(
            execution,
            batch -> {
              runs.add(sort.process(batch, execution));
              batch.close();
            })) {
      if (!source.differingBuckets(sink).isEmpty()) {
        copyDoubtful(source, execution, out, part -> part);
        copyDoubtful(sink, execution, out, part -> ~part);
      }
      out.flush();
    }
    sort.combine(runs, execution).forEach(unit -> merge(sort.finalizeUnit(unit, execution)));
  }

  private void copyDoubtful(
      Tally from, Execution execution, RowWriter out, IntUnaryOperator parts) {
    BitSet doubtful = source.tally.differingBuckets(sink.tally);
    for (long state : from.states()) {
      execution
          .read(state)
          .forEachRemaining(
              digests -> {
                try (digests) {
                  for (int row = 0; row < digests.rows(); row++) {
                    if (doubtful.get(Tally.bucket(digests.column(Tally.KEY).getLong(row)))) {
                      out.writeCell(digests.column(Tally.KEY), row);
                      out.writeCell(digests.column(Tally.ROW), row);
                      out.writeInt(parts.applyAsInt(digests.column(Tally.PART).getInt(row)));
                      out.endRow();
                    }
                  }
                }
              });
    }
  }

  private void merge(Iterator<Batch> sorted) {
    long key = 0;
    while (sorted.hasNext()) {
      try (Batch digests = sorted.next()) {
        for (int row = 0; row < digests.rows(); row++) {
          if (digests.column(Tally.KEY).getLong(row) != key) {
            judge(key);
            key = digests.column(Tally.KEY).getLong(row);
          }
          int part = digests.column(Tally.PART).getInt(row);
          Group group = (part < 0 ? sink : source).group;
          group.parts.set(part < 0 ? ~part : part);
          group.rows++;
          group.sum += digests.column(Tally.ROW).getLong(row);
        }
      }
    }
    judge(key);
  }

  private void judge(long key) {
    long wanted = source.group.rows;
    long found = sink.group.rows;
    if (wanted != found || source.group.sum != sink.group.sum) {
      Difference.Way way =
          found < wanted
              ? Difference.Way.MISSING
              : found == wanted
                  ? Difference.Way.CHANGED
                  : (wanted == 0 || schema.key().isEmpty())
                      ? Difference.Way.EXTRA
                      : Difference.Way.DUPLICATED;
      // So that each way that occurs is among the examples.
      boolean shown = counts.merge(way, 1L, Long::sum) == 1 || examples.size() < EXAMPLES;
      if (shown) {
        examples.put(key, way);
      }
      for (Side side : List.of(source, sink)) {
        side.parts.or(side.group.parts);
        if (shown && !side.group.parts.isEmpty()) {
          side.exampleParts.set(side.group.parts.nextSetBit(0));
        }
      }
      if (differing < MOST_KEPT) {
        keys = differing < keys.length ? keys : Arrays.copyOf(keys, 2 * keys.length);
        keys[(int) differing] = key;
      }
      differing++;
    }
    source.group.clear();
    sink.group.clear();
  }

  public Map<Difference.Way, Long> counts() {
    return counts;
  }

  /** Whether {@link #rowsThatDiffer} knows them all. */
  public boolean isRepairable() {
    return differing <= MOST_KEPT;
  }

  /** The parts of the source that have a row which differs. */
  public IntStream sourceParts() {
    return source.parts.stream();
  }

  public IntStream sinkParts() {
    return sink.parts.stream();
  }

  /** Tells which rows of a batch have a key that differs. Any thread may call this. */
  public IntPredicate rowsThatDiffer(Batch batch) {
    RowDigests digests = new RowDigests();
    digests.compute(batch);
    return row -> Arrays.binarySearch(keys, 0, (int) differing, digests.key(row)) >= 0;
  }

  /** Reads the parts again that have the first few keys, to name those and their columns. */
  public List<Difference> examples(Consumer<List<Runnable>> runner) {
    runner.accept(
        Stream.of(source, sink)
            .flatMap(
                side ->
                    side.exampleParts.stream()
                        .<Runnable>mapToObj(
                            part ->
                                () ->
                                    side.tally.rows.read(
                                        part, () -> batch -> keepExamples(side, batch))))
            .toList());
    List<Difference> found = new ArrayList<>();
    examples.forEach(
        (key, way) -> {
          List<@Nullable String> theirs = source.exampleRows.get(key);
          List<@Nullable String> ours = sink.exampleRows.get(key);
          List<@Nullable String> any = theirs != null ? theirs : ours;
          // A source that has no snapshots may have lost the row since.
          if (any != null) {
            found.add(
                new Difference(
                    way,
                    describe(any),
                    (way != Difference.Way.CHANGED || theirs == null || ours == null)
                        ? List.of()
                        : IntStream.range(0, schema.size())
                            .filter(i -> !Objects.equals(theirs.get(i), ours.get(i)))
                            .mapToObj(i -> schema.column(i).name())
                            .toList()));
          }
        });
    found.sort(Comparator.comparing(Difference::way).thenComparing(Difference::key));
    return found;
  }

  private void keepExamples(Side side, Batch batch) {
    RowDigests digests = new RowDigests();
    digests.compute(batch);
    for (int i = 0; i < batch.rows(); i++) {
      int row = i;
      if (examples.containsKey(digests.key(row))) {
        side.exampleRows.put(
            digests.key(row),
            batch.columns().stream()
                .<@Nullable String>map(column -> Printer.text(column, row))
                .toList());
      }
    }
  }

  private String describe(List<@Nullable String> row) {
    return StringUtils.abbreviate(
        Arrays.stream(schema.identity())
            .mapToObj(i -> schema.column(i).name() + "=" + row.get(i))
            .collect(joining(", ")),
        LONGEST_KEY);
  }
}
