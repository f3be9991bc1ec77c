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

/** One leaf of one row group, held as compressed pages until the group is written. */
final class ChunkWriter {
  private static final int PAGE_ROWS = 20_000;
  private static final int PAGE_BYTES = 1 << 20;

  private final Leaf leaf;
  private final Levels levels;
  private final PageBuffer page;
  private final Runs runs;
  private final Bounds bounds;
  private final StringDictionary dictionary = new StringDictionary();
  private final List<PageBuffer.Page> pages = new ArrayList<>();
  private final Map<Encoding, Integer> pagesByEncoding = new EnumMap<>(Encoding.class);
  private long bytes;
  private long cells;

  // Judged by the last page. Hashes and random keys shrink to half by their alphabet alone.
  private boolean repeats = true;

  /** The page and the runs are scratch space, which all chunks of a file share. */
  ChunkWriter(Leaf leaf, PageBuffer page, Runs runs, Runs repetitions) {
    this.leaf = leaf;
    this.levels = new Levels(leaf, repetitions, runs);
    this.page = page;
    this.runs = runs;
    this.bounds = new Bounds(leaf.value());
  }

  long bytes() {
    return bytes;
  }

  Bounds bounds() {
    return bounds;
  }

  /** Adds its values in the first {@code rows} rows of a table's columns. */
  void write(List<Column> table, int rows) throws IOException {
    Column[] path = leaf.cells(table);
    for (int start = 0, end; start < rows; start = end) {
      end = Math.min(rows, start + PAGE_ROWS);
      while (end > start + 1 && pageBytes(path, start, end) > PAGE_BYTES) {
        end = start + (end - start) / 2;
      }
      writePage(path, start, end);
    }
  }

  /** Where a row starts among the cells at some depth. */
  private static int start(Column[] path, int depth, int row) {
    int at = row;
    for (int i = 0; i < depth; i++) {
      // A column with no cells may have no offsets either.
      if (path[i].type().kind().hasElements() && path[i].size() > 0) {
        at = path[i].offset(at);
      }
    }
    return at;
  }

  /** With a byte for each nested cell, so that levels which have no value fill a page too. */
  private static long pageBytes(Column[] path, int fromRow, int toRow) {
    long size = 0;
    int from = fromRow;
    int to = toRow;
    for (int depth = 1; depth < path.length; depth++) {
      from = start(path, depth, fromRow);
      to = start(path, depth, toRow);
      size += to - from;
    }
    Column values = path[path.length - 1];
    Kind kind = values.type().kind();
    return size
        + ((kind.isBinary() && from < to)
            ? values.offset(to) - values.offset(from) + 4L * (to - from)
            : (long) (to - from) * kind.width());
  }

  private void writePage(Column[] path, int from, int to) throws IOException {
    int count = levels.write(path, from, to, page);
    Column values = path[path.length - 1];
    int first = start(path, path.length - 1, from);
    int end = start(path, path.length - 1, to);
    boolean numbered =
        values.type().kind().isBinary() && dictionary.encode(values, first, end, runs, page);
    if (!numbered && first < end) {
      PlainValues.write(leaf.value(), values, first, end, page, bounds);
    }
    Encoding encoding = numbered ? Encoding.RLE_DICTIONARY : Encoding.PLAIN;
    PageBuffer.Page sealed =
        page.seal(
            PageType.DATA_PAGE,
            repeats,
            header ->
                header.setData_page_header(
                    new DataPageHeader(count, encoding, Encoding.RLE, Encoding.RLE)));
    repeats = sealed.size() < 0.45 * sealed.uncompressedSize();
    pages.add(sealed);
    pagesByEncoding.merge(encoding, 1, Integer::sum);
    bytes += sealed.size();
    cells += count;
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
              true,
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
                leaf.value().physical(),
                encodings,
                leaf.path(),
                CompressionCodec.ZSTD,
                cells,
                pages.stream().mapToLong(PageBuffer.Page::uncompressedSize).sum(),
                bytes + dataOffset - offset,
                dataOffset)
            .setEncoding_stats(counts)
            .setStatistics(bounds.toParquet(levels.nulls()));
    return new ColumnChunk(0)
        .setMeta_data(dictionary.used() ? metadata.setDictionary_page_offset(offset) : metadata);
  }
}
