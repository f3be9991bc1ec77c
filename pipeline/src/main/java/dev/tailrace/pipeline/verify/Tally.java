package dev.tailrace.pipeline.verify;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.buffer.Execution;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The digests of one side's rows: in memory their sums by bucket of keys, and on disk 20 bytes for
 * each row. Any thread may use it.
 */
public final class Tally {
  static final int KEY = 0;
  static final int ROW = 1;
  static final int PART = 2;
  static final TableId TABLE = new TableId("verify", "digests");
  static final TableSchema SCHEMA =
      new TableSchema(
          List.of(
              ColumnSpec.of("key", Kind.INT64),
              ColumnSpec.of("row", Kind.INT64),
              ColumnSpec.of("part", Kind.INT32)),
          List.of());

  private static final int BUCKETS = 4096;

  final Rows rows;
  private final Execution execution;
  private final long[] sums = new long[BUCKETS];
  private final List<Long> states = new ArrayList<>();
  private long count;

  public Tally(Rows rows, Execution execution) {
    this.rows = rows;
    this.execution = execution;
  }

  static int bucket(long key) {
    return (int) key & (BUCKETS - 1);
  }

  static Builder builder(Execution execution, Receiver receiver) {
    return new Builder(
        TABLE,
        new Part(0),
        SCHEMA,
        BatchLimits.DEFAULT,
        BatchPool.none(execution.allocator()),
        receiver);
  }

  /** One for each part. All must have run before the tally is compared. */
  public Stream<Runnable> tasks() {
    return IntStream.range(0, rows.parts())
        .mapToObj(part -> () -> rows.read(part, () -> new Counting(part)));
  }

  public synchronized long count() {
    return count;
  }

  /** Once all tasks of both have run. */
  BitSet differingBuckets(Tally other) {
    return IntStream.range(0, BUCKETS)
        .filter(bucket -> sums[bucket] != other.sums[bucket])
        .collect(BitSet::new, BitSet::set, BitSet::or);
  }

  synchronized List<Long> states() {
    return List.copyOf(states);
  }

  private final class Counting implements Rows.Pass {
    private final int part;
    private final RowDigests digests = new RowDigests();
    private final long[] own = new long[BUCKETS];
    private final long state = execution.newState();
    private final Builder out = builder(execution, execution.receiver(state));
    private long taken;

    Counting(int part) {
      this.part = part;
    }

    @Override
    public void take(Batch batch) {
      digests.compute(batch);
      for (int row = 0; row < batch.rows(); row++) {
        own[bucket(digests.key(row))] += digests.row(row);
        out.writeLong(digests.key(row));
        out.writeLong(digests.row(row));
        out.writeInt(part);
        out.endRow();
      }
      taken += batch.rows();
    }

    @Override
    public void end() {
      out.flush();
      synchronized (Tally.this) {
        Arrays.setAll(sums, bucket -> sums[bucket] + own[bucket]);
        states.add(state);
        count += taken;
      }
    }

    @Override
    public void close() {
      out.close();
    }
  }
}
