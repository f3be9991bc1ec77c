package dev.tailrace.sink.iceberg.io;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Receiver;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.parquet.ParquetCursor;
import dev.tailrace.parquet.ParquetField;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.transform.RowTest;
import dev.tailrace.sink.iceberg.schema.Arrangement;
import dev.tailrace.sink.iceberg.schema.Columns;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.Metrics;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.InclusiveMetricsEvaluator;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.types.Types;
import org.roaringbitmap.IntIterator;
import org.roaringbitmap.RoaringBitmap;

/**
 * Reads the Parquet files of one table with some columns, and knows how new ones are to be written.
 */
public record TableFiles(
    TableId table,
    Connector.Context context,
    Deletes deletes,
    TableFolder folder,
    Columns columns,
    Arrangement arrangement,
    long targetBytes) {
  public static final long TARGET_BYTES = 128 << 20;

  /** Bounds what a rewrite of one file must keep in memory. */
  public static final int MOST_ROWS = 4_000_000;

  public TableFiles with(Columns other) {
    return new TableFiles(table, context, deletes, folder, other, arrangement, targetBytes);
  }

  public TableFiles with(Arrangement other) {
    return new TableFiles(table, context, deletes, folder, columns, other, targetBytes);
  }

  /** For moving the rows of some files. In format 3, such a row keeps its id. */
  public TableFiles forMoving(List<LiveFile> group) {
    return group.stream().allMatch(file -> file.file.firstRowId() != null)
        ? with(
            columns.with(
                List.of(MetadataColumns.ROW_ID, MetadataColumns.LAST_UPDATED_SEQUENCE_NUMBER)))
        : this;
  }

  /**
   * A builder for rows that are read back or made up, whose batches stay within the writer's share.
   */
  public Builder builder(TableSchema schema, Receiver receiver) {
    return new Builder(
        table,
        Part.STREAM,
        schema,
        new BatchLimits(BatchLimits.DEFAULT.maxRows(), Math.max(1, context().bufferBytes() / 2)),
        BatchPool.none(context().allocator()),
        receiver);
  }

  /**
   * The rows of a file that have not ended, be they deleted or not. The caller may change the
   * result.
   */
  public RoaringBitmap current(DataFile file) throws IOException {
    RoaringBitmap all =
        RoaringBitmap.bitmapOfRange(0, columns.isEnded(file) ? 0 : file.recordCount());
    return (all.isEmpty() || columns.isCurrent(file))
        ? all
        : with(columns.only(columns.ended()))
            .choose(file, all, batch -> row -> !batch.column(0).isPresent(row));
  }

  /** Those that are not deleted either. */
  public RoaringBitmap current(LiveFile file) throws IOException {
    RoaringBitmap rows = current(file.file);
    return rows.isEmpty() ? rows : RoaringBitmap.andNot(rows, file.deleted());
  }

  /** Those of some rows that pass a test. */
  RoaringBitmap choose(DataFile file, RoaringBitmap rows, Function<Batch, IntPredicate> chooser)
      throws IOException {
    RoaringBitmap chosen = new RoaringBitmap();
    read(
        file,
        rows,
        (batch, positions) ->
            IntStream.range(0, batch.rows())
                .filter(chooser.apply(batch))
                .forEach(row -> chosen.add(positions[row])));
    return chosen;
  }

  /** Shows some rows of a file in order, a batch at a time, with the position of each. */
  public void read(DataFile file, RoaringBitmap rows, BiConsumer<Batch, int[]> reader)
      throws IOException {
    IntIterator positions = rows.getIntIterator();
    try (Builder out =
        builder(
            columns.rows(),
            batch -> {
              int[] own = new int[batch.rows()];
              Arrays.setAll(own, row -> positions.next());
              reader.accept(batch, own);
              batch.close();
            })) {
      copy(file, rows, column -> true, out);
      out.flush();
    }
  }

  /** Writes some rows of a file, with null in the columns that are not wanted. */
  public void copy(DataFile file, RoaringBitmap rows, IntPredicate wanted, RowWriter out)
      throws IOException {
    if (rows.isEmpty()) {
      return;
    }
    try (ParquetCursor cursor = open(file, columns.fields())) {
      // A row of format 3 takes its id and age from its file, until it is moved.
      int lineage = columns.place(MetadataColumns.ROW_ID.fieldId());
      int inherits =
          (lineage >= 0 && !cursor.has(lineage) && file.firstRowId() != null)
              ? lineage
              : columns.size();
      for (IntIterator each = rows.getIntIterator(); each.hasNext(); ) {
        int row = each.next();
        for (int column = 0; column < inherits; column++) {
          if (wanted.test(column)) {
            cursor.copy(column, row, out);
          } else {
            out.writeNull();
          }
        }
        if (inherits < columns.size()) {
          out.writeLong(file.firstRowId() + row);
          out.writeLong(file.dataSequenceNumber());
        }
        out.endRow();
      }
    }
  }

  /** The rows of the row groups that may have one which passes a filter. */
  public RoaringBitmap near(DataFile file, Expression filter) throws IOException {
    InclusiveMetricsEvaluator bounds = new InclusiveMetricsEvaluator(columns.schema(), filter);
    RoaringBitmap rows = new RoaringBitmap();
    try (ParquetCursor cursor = open(file, columns.fields())) {
      long first = 0;
      for (ParquetCursor.RowGroup group : cursor.rowGroups()) {
        DataFile part =
            DataFiles.builder(PartitionSpec.unpartitioned())
                .withPath(file.location())
                .withFormat(file.format())
                .withFileSizeInBytes(file.fileSizeInBytes())
                .withMetrics(
                    new Metrics(group.rows(), null, null, null, null, group.lower(), group.upper()))
                .build();
        if (bounds.eval(part)) {
          rows.add(first, first + group.rows());
        }
        first += group.rows();
      }
    }
    return rows;
  }

  public ParquetCursor open(ContentFile<?> file, List<ParquetField> fields) throws IOException {
    if (file.format() != FileFormat.PARQUET) {
      throw new Fault.Stale("another program rewrote its files as " + file.format());
    }
    return folder.open(file.location(), file.fileSizeInBytes(), fields);
  }

  /** The current snapshot's data files, oldest first. */
  public List<FileScanTask> plan(TableMetadata metadata, Expression filter) throws IOException {
    Types.NestedField ended =
        columns.hasHistory() ? metadata.schema().findField(columns.id(columns.ended())) : null;
    return scan(
        metadata,
        scan ->
            (ended == null ? scan : scan.includeColumnStats(List.of(ended.name()))).filter(filter));
  }

  /** The same for any scan. */
  public List<FileScanTask> scan(TableMetadata metadata, UnaryOperator<TableScan> chosen)
      throws IOException {
    if (metadata.currentSnapshot() == null) {
      return List.of();
    }
    try (CloseableIterable<FileScanTask> tasks =
        chosen
            .apply(new Draft(folder, metadata).table().newScan().planWith(SideBySide.IN_PLACE))
            .planFiles()) {
      return StreamSupport.stream(tasks.spliterator(), false)
          .sorted(
              Comparator.comparing((FileScanTask task) -> task.file().dataSequenceNumber())
                  .thenComparing(task -> task.file().location()))
          .toList();
    }
  }

  public List<FileScanTask> plan(TableMetadata metadata) throws IOException {
    return plan(metadata, Expressions.alwaysTrue());
  }

  public LiveFile live(FileScanTask task) {
    return new LiveFile(
        task.file(),
        task.deletes(),
        null,
        () -> {
          try {
            return deletes.of(this, task);
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  /** The current rows of some files that are in a region. */
  public Map<LiveFile, RoaringBitmap> within(List<LiveFile> chosen, Region region)
      throws IOException {
    int[] tested = region.columns().stream().mapToInt(Integer::intValue).sorted().toArray();
    TableFiles narrow = with(columns.only(tested.length == 0 ? new int[] {0} : tested));
    RowTest test =
        RowTest.of(
            narrow.columns().rows(),
            region.<Region>fold(
                one ->
                    new Region.Test(
                        Arrays.binarySearch(tested, one.column()), one.operator(), one.values()),
                Region.All::new,
                Region.Any::new));
    Map<LiveFile, RoaringBitmap> rows = new LinkedHashMap<>();
    for (LiveFile file : chosen) {
      rows.put(
          file,
          region.equals(Region.all())
              ? current(file)
              : narrow.choose(
                  file.file, current(file), batch -> row -> test.passes(batch.columns(), row)));
    }
    return rows;
  }
}
