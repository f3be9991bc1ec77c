package dev.tailrace.sink.iceberg.history;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.SortKey;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.keys.KeyList;
import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.buffer.Sort;
import dev.tailrace.pipeline.contract.History;
import dev.tailrace.sink.iceberg.io.LiveFile;
import dev.tailrace.sink.iceberg.io.TableFiles;
import dev.tailrace.sink.iceberg.schema.Columns;
import dev.tailrace.sink.iceberg.write.Arranger;
import dev.tailrace.sink.iceberg.write.Workspace;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jpountz.xxhash.XXHash64;
import net.jpountz.xxhash.XXHashFactory;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;
import org.roaringbitmap.RoaringBitmap;

/**
 * Makes some current rows of a mirror with history give way to others. A row that is among both
 * stays as it is, with the time that it began. Any other old row ends, and is kept if the history
 * says so.
 *
 * <p>Rows are matched by 64-bit digests, sorted on the buffering stage: two with one key that
 * differ are taken for equal once in 2^64.
 */
public final class Reconciliation {
  private static final TableSchema DIGESTS =
      new TableSchema(
          List.of(
              ColumnSpec.of("key", Kind.INT64),
              ColumnSpec.of("row", Kind.INT64),
              ColumnSpec.of("place", Kind.INT64)),
          List.of());
  private static final XXHash64 HASH = XXHashFactory.fastestJavaInstance().hash64();

  private final Workspace workspace;
  private final TableFiles files;
  private final Columns columns;
  private final History history;
  private final History.Cause cause;
  private final long timeMicros;
  // By file, old ones first. A row's place is its file's number and its position.
  private final List<LiveFile> numbered = new ArrayList<>();
  private final List<RoaringBitmap> rows = new ArrayList<>();
  private final List<RoaringBitmap> equal = new ArrayList<>();
  private final List<RoaringBitmap> updated = new ArrayList<>();
  private int olds;

  public Reconciliation(
      Workspace workspace, History history, History.Cause cause, long timeMicros) {
    this.workspace = workspace;
    this.files = workspace.files;
    this.columns = files.columns();
    this.history = history;
    this.cause = cause;
    this.timeMicros = timeMicros;
  }

  /**
   * Compares the current rows with the staged ones.
   *
   * @param old current rows, by file
   * @param fresh staged files, whose rows take their place
   * @param earlier the columns that the old rows were written with
   */
  public void run(Map<LiveFile, RoaringBitmap> old, List<LiveFile> fresh, Columns earlier)
      throws IOException {
    old.forEach(this::add);
    olds = numbered.size();
    for (LiveFile file : fresh) {
      add(file, files.current(file));
    }
    if (olds > 0 && numbered.size() > olds) {
      match(earlier);
    }
    endOldRows();
    keepNewRows(history.allVersions() && !workspace.committed().isEmpty());
  }

  /**
   * A copy's ranges may be of earlier snapshots than its last, and the versions that they follow
   * end only at that one.
   */
  private void keepNewRows(boolean follow) throws IOException {
    int first = columns.ended() - 1;
    try (Arranger out = new Arranger(workspace)) {
      for (int i = olds; i < numbered.size(); i++) {
        LiveFile file = numbered.get(i);
        boolean early =
            follow
                && Conversions.<Long>fromByteBuffer(
                        Types.LongType.get(), file.file.lowerBounds().get(columns.id(first)))
                    < timeMicros;
        if (early || !equal.get(i).isEmpty() || requireNonNull(file.staged).loose()) {
          files.read(
              file.file,
              RoaringBitmap.andNot(rows.get(i), equal.get(i)),
              (batch, positions) -> {
                for (int row = 0; row < batch.rows(); row++) {
                  out.rows().writeCells(batch.columns().subList(0, first), row);
                  history.writeFirst(
                      (early || !history.allVersions())
                          ? timeMicros
                          : batch.column(first).getLong(row),
                      null,
                      out.rows());
                  out.rows().writeCells(batch.columns().subList(first + 1, columns.size()), row);
                  out.rows().endRow();
                }
              });
          workspace.spend(file);
        }
      }
      workspace.add(out.finish());
    }
  }

  private void add(LiveFile file, RoaringBitmap chosen) {
    if (!chosen.isEmpty()) {
      numbered.add(file);
      rows.add(chosen);
      equal.add(new RoaringBitmap());
      updated.add(new RoaringBitmap());
    }
  }

  private void match(Columns earlier) throws IOException {
    // An old row differs too by a value in a column that this very copy drops.
    int[] compared =
        IntStream.concat(
                IntStream.range(0, columns.source()),
                IntStream.range(0, earlier.source()).map(i -> columns.place(earlier.id(i))))
            .filter(i -> i >= 0)
            // A row that is as it was keeps what it has of its last change.
            .filter(
                i -> !columns.rows().column(i).holdsMetadata() || earlier.place(columns.id(i)) < 0)
            .distinct()
            .toArray();
    List<String> oldNames = earlier.rows().names().subList(0, earlier.source());
    List<String> newNames = columns.rows().names().subList(0, columns.source());
    List<String> key =
        Stream.of(
                columns.rows().key().stream().map(newNames::get).toList(),
                earlier.rows().key().stream().map(oldNames::get).toList())
            .filter(
                names ->
                    !names.isEmpty() && oldNames.containsAll(names) && newNames.containsAll(names))
            .findFirst()
            .orElseGet(
                () ->
                    IntStream.range(0, columns.source())
                        .filter(i -> !columns.rows().column(i).holdsMetadata())
                        .mapToObj(newNames::get)
                        .filter(oldNames::contains)
                        .toList());
    int[] oldKey =
        key.stream().mapToInt(name -> columns.place(earlier.id(oldNames.indexOf(name)))).toArray();
    int[] newKey = key.stream().mapToInt(newNames::indexOf).toArray();

    Sort sort = Sort.by(SortKey.ascending(0), SortKey.ascending(1));
    List<Long> runs = new ArrayList<>();
    Execution execution = workspace.table.lake.execution();
    try (Builder out =
        files.builder(
            DIGESTS,
            batch -> {
              runs.add(sort.process(batch, execution));
              batch.close();
            })) {
      for (int i = 0; i < numbered.size(); i++) {
        digest(i, i < olds ? oldKey : newKey, !Arrays.equals(oldKey, newKey), compared, out);
      }
      out.flush();
      Group group = new Group();
      sort.combine(runs, execution)
          .forEach(unit -> sort.finalizeUnit(unit, execution).forEachRemaining(group::take));
      group.endKey();
    } finally {
      execution.remove();
    }
  }

  /** A key whose type has changed is compared as text. */
  private void digest(int number, int[] key, boolean asText, int[] compared, RowWriter out)
      throws IOException {
    KeyList bytes = new KeyList();
    files.read(
        numbered.get(number).file,
        rows.get(number),
        (batch, positions) -> {
          for (int i = 0; i < batch.rows(); i++) {
            int row = i;
            bytes.truncate(0);
            if (asText) {
              byte[] text =
                  Arrays.stream(key)
                      .mapToObj(column -> String.valueOf(Printer.text(batch.column(column), row)))
                      .collect(joining("\0"))
                      .getBytes(UTF_8);
              out.writeLong(HASH.hash(text, 0, text.length, 0));
            } else {
              out.writeLong(hash(bytes, bytes.addRow(batch.columns(), key, row)));
            }
            out.writeLong(hash(bytes, bytes.addRow(batch.columns(), compared, row)));
            out.writeLong((long) number << 32 | positions[row]);
            out.endRow();
          }
        });
  }

  private static long hash(KeyList bytes, int key) {
    return HASH.hash(bytes.bytes(), bytes.start(key), bytes.end(key) - bytes.start(key), 0);
  }

  /** Pairs the rows of one key. The sort keeps their order, so of equal rows the old come first. */
  private final class Group {
    private final LongArrayList oldPlaces = new LongArrayList();
    // The old rows from here on have the digest in hand, and no equal yet.
    private int waiting;
    private int unequalNew;
    private long key;
    private long row;

    void take(Batch digests) {
      try (digests) {
        for (int i = 0; i < digests.rows(); i++) {
          if (digests.column(0).getLong(i) != key) {
            endKey();
          }
          waiting = digests.column(1).getLong(i) == row ? waiting : oldPlaces.size();
          key = digests.column(0).getLong(i);
          row = digests.column(1).getLong(i);
          long place = digests.column(2).getLong(i);
          if (place >>> 32 < olds) {
            oldPlaces.add(place);
          } else if (oldPlaces.size() > waiting) {
            mark(equal, oldPlaces.popLong());
            mark(equal, place);
          } else {
            unequalNew++;
          }
        }
      }
    }

    void endKey() {
      // After a truncate, a row with the same key is another row.
      for (int i = 0;
          i < Math.min(unequalNew, oldPlaces.size()) && cause != History.Cause.TRUNCATE;
          i++) {
        mark(updated, oldPlaces.getLong(i));
      }
      oldPlaces.clear();
      waiting = 0;
      unequalNew = 0;
    }

    private static void mark(List<RoaringBitmap> byFile, long place) {
      byFile.get((int) (place >>> 32)).add((int) place);
    }
  }

  private void endOldRows() throws IOException {
    try (Arranger gone = new Arranger(workspace)) {
      for (int i = 0; i < olds; i++) {
        RoaringBitmap ending = RoaringBitmap.andNot(rows.get(i), equal.get(i));
        if (history.keeps(cause)) {
          files.read(
              numbered.get(i).file,
              history.keeps(History.Cause.UPDATE)
                  ? ending
                  : RoaringBitmap.andNot(ending, updated.get(i)),
              (batch, positions) -> writeEnded(batch, gone.rows()));
        }
        numbered.get(i).delete(ending);
      }
      workspace.add(gone.finish());
    }
  }

  private void writeEnded(Batch old, RowWriter out) {
    int first = columns.ended() - 1;
    for (int row = 0; row < old.rows(); row++) {
      long from =
          (history.allVersions() && old.column(first).isPresent(row))
              ? old.column(first).getLong(row)
              : timeMicros;
      out.writeCells(old.columns().subList(0, first), row);
      history.writeFirst(from, cause, out);
      out.writeTimestamp(Math.max(from, timeMicros));
      out.writeCells(old.columns().subList(first + 2, columns.size()), row);
      out.endRow();
    }
  }
}
