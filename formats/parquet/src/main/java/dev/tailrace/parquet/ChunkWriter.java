package dev.tailrace.parquet;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.Kind;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.parquet.format.ColumnChunk;
import org.apache.parquet.format.ColumnMetaData;
import org.apache.parquet.format.CompressionCodec;
import org.apache.parquet.format.DataPageHeader;
import org.apache.parquet.format.DictionaryPageHeader;
import org.apache.parquet.format.Encoding;
import org.apache.parquet.format.PageEncodingStats;
import org.apache.parquet.format.PageType;

/** One column of one row group, held as compressed pages until the group is written. */
final class ChunkWriter {
  private static final int PAGE_ROWS = 20_000;
  private static final int PAGE_BYTES = 1 << 20;

  private final ParquetField field;
  private final PageBuffer page;
  private final Runs runs;
  private final Bounds bounds;
  private final StringDictionary dictionary = new StringDictionary();
  private final List<PageBuffer.Page> pages = new ArrayList<>();
  private final Map<Encoding, Integer> pagesByEncoding = new EnumMap<>(Encoding.class);
  private long bytes;
  private long cells;
  private long nulls;

  ChunkWriter(ParquetField field, PageBuffer page, Runs runs) {
    this.field = field;
    this.page = page;
    this.runs = runs;
    this.bounds = new Bounds(field);
  }

  long bytes() {
    return bytes;
  }

  Bounds bounds() {
    return bounds;
  }

  void write(Column column, int rows) throws IOException {
    for (int start = 0, end; start < rows; start = end) {
      end = Math.min(rows, start + PAGE_ROWS);
      while (end > start + 1 && valueBytes(column, start, end) > PAGE_BYTES) {
        end = start + (end - start) / 2;
      }
      writePage(column, start, end);
    }
  }

  private static long valueBytes(Column column, int from, int to) {
    Kind kind = column.type().kind();
    return kind == Kind.LIST
        ? valueBytes(column.elements(), column.offset(from), column.offset(to))
        : kind.isBinary()
            ? column.offset(to) - column.offset(from) + 4L * (to - from)
            : (long) (to - from) * kind.width();
  }

  private void writePage(Column column, int from, int to) throws IOException {
    int count = field.isList() ? listLevels(column, from, to) : flatLevels(column, from, to);
    Column values = field.isList() ? column.elements() : column;
    int first = field.isList() ? column.offset(from) : from;
    int end = field.isList() ? column.offset(to) : to;
    boolean numbered =
        values.type().kind().isBinary() && dictionary.encode(values, first, end, runs, page);
    if (!numbered) {
      PlainValues.write(field, values, first, end, page, bounds);
    }
    Encoding encoding = numbered ? Encoding.RLE_DICTIONARY : Encoding.PLAIN;
    PageBuffer.Page sealed =
        page.seal(
            PageType.DATA_PAGE,
            header ->
                header.setData_page_header(
                    new DataPageHeader(count, encoding, Encoding.RLE, Encoding.RLE)));
    pages.add(sealed);
    pagesByEncoding.merge(encoding, 1, Integer::sum);
    bytes += sealed.size();
    cells += count;
  }

  private int flatLevels(Column column, int from, int to) {
    for (int row = from; row < to; row++) {
      define(present(column, row) ? field.valueLevel() : 0);
    }
    if (field.required()) {
      runs.clear();
    } else {
      runs.writeLevels(1, page);
    }
    return to - from;
  }

  private int listLevels(Column column, int from, int to) {
    for (int row = from; row < to; row++) {
      runs.add(0);
      for (int i = column.offset(row) + 1, end = column.offset(row + 1); i < end; i++) {
        runs.add(1);
      }
    }
    int count = runs.count();
    runs.writeLevels(1, page);
    for (int row = from; row < to; row++) {
      int end = column.offset(row + 1);
      if (column.offset(row) == end) {
        define(present(column, row) ? field.presentLevel() : 0);
      }
      for (int i = column.offset(row); i < end; i++) {
        define(field.valueLevel() - (column.elements().isPresent(i) ? 0 : 1));
      }
    }
    runs.writeLevels(field.valueLevel(), page);
    return count;
  }

  private boolean present(Column column, int row) {
    if (column.isPresent(row)) {
      return true;
    }
    if (field.required() || column.isUnchanged(row)) {
      throw new IllegalArgumentException("column " + field.name() + " lacks a value in row " + row);
    }
    return false;
  }

  private void define(int level) {
    runs.add(level);
    nulls += level < field.valueLevel() ? 1 : 0;
  }

  /** Writes the pages to a file that is {@code offset} bytes long so far. */
  ColumnChunk flush(OutputStream out, long offset) throws IOException {
    List<PageEncodingStats> counts = new ArrayList<>();
    long dataOffset = offset;
    if (dictionary.used()) {
      dictionary.writeEntries(page, bounds);
      pages.add(
          0,
          page.seal(
              PageType.DICTIONARY_PAGE,
              header ->
                  header.setDictionary_page_header(
                      new DictionaryPageHeader(dictionary.entries(), Encoding.PLAIN))));
      counts.add(new PageEncodingStats(PageType.DICTIONARY_PAGE, Encoding.PLAIN, 1));
      dataOffset += pages.get(0).size();
    }
    pagesByEncoding.forEach(
        (encoding, count) ->
            counts.add(new PageEncodingStats(PageType.DATA_PAGE, encoding, count)));
    for (PageBuffer.Page sealed : pages) {
      sealed.writeTo(out);
    }
    List<Encoding> encodings =
        Stream.concat(Stream.of(Encoding.RLE), counts.stream().map(PageEncodingStats::getEncoding))
            .distinct()
            .toList();
    ColumnMetaData metadata =
        new ColumnMetaData(
                field.physical(),
                encodings,
                field.path(),
                CompressionCodec.ZSTD,
                cells,
                pages.stream().mapToLong(PageBuffer.Page::uncompressedSize).sum(),
                bytes + dataOffset - offset,
                dataOffset)
            .setEncoding_stats(counts)
            .setStatistics(bounds.toParquet(nulls));
    return new ColumnChunk(0)
        .setMeta_data(dictionary.used() ? metadata.setDictionary_page_offset(offset) : metadata);
  }
}
