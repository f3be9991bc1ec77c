package dev.tailrace.sink.iceberg.index;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.keys.KeyTable;
import dev.tailrace.sink.iceberg.io.TableFiles;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.roaringbitmap.RoaringBitmap;

/**
 * Where the rows with each value of a text column are, by data file. Each member of a merged table
 * asks for its own, and would otherwise read the rows of all. Any thread may use it.
 */
public final class RowsByText {
  // Of more values than this, a file's are not worth keeping.
  private static final int MOST_VALUES = 50_000;
  private static final long MOST_BYTES = 32 << 20;
  private static final int VALUE_BYTES = 200;

  private record Place(String file, int field) {}

  private final Cache<Place, Optional<Map<String, RoaringBitmap>>> files =
      Caffeine.newBuilder()
          .executor(Runnable::run)
          .expireAfterAccess(Duration.ofMinutes(10))
          .maximumWeight(MOST_BYTES)
          .<Place, Optional<Map<String, RoaringBitmap>>>weigher(
              (place, rows) ->
                  VALUE_BYTES
                      + rows.stream()
                          .flatMap(all -> all.values().stream())
                          .mapToInt(own -> VALUE_BYTES + own.getSizeInBytes())
                          .sum())
          .build();

  /** With those that are deleted. None if the file has too many values. */
  public Optional<RoaringBitmap> find(
      TableFiles table, DataFile file, int column, List<String> values) {
    return files
        .get(
            new Place(file.location(), table.columns().id(column)),
            place -> read(table, file, column))
        .map(
            all ->
                RoaringBitmap.or(
                    values.stream()
                        .flatMap(value -> Stream.ofNullable(all.get(value)))
                        .iterator()));
  }

  private static Optional<Map<String, RoaringBitmap>> read(
      TableFiles table, DataFile file, int column) {
    KeyTable numbers = new KeyTable();
    List<RoaringBitmap> byNumber = new ArrayList<>();
    Map<String, RoaringBitmap> rows = new HashMap<>();
    try {
      table
          .with(table.columns().only(new int[] {column}))
          .read(
              file,
              RoaringBitmap.bitmapOfRange(0, file.recordCount()),
              (batch, positions) -> {
                Column cells = batch.column(0);
                for (int row = 0; row < batch.rows() && rows.size() <= MOST_VALUES; row++) {
                  if (cells.isPresent(row)) {
                    int number = numbers.numberOfValue(cells, row);
                    if (number == byNumber.size()) {
                      byNumber.add(new RoaringBitmap());
                      rows.put(cells.getString(row), byNumber.get(number));
                    }
                    byNumber.get(number).add(positions[row]);
                  }
                }
              });
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    byNumber.forEach(RoaringBitmap::runOptimize);
    return Optional.of(rows).filter(all -> all.size() <= MOST_VALUES);
  }
}
