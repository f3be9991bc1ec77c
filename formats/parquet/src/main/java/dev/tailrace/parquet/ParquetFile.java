package dev.tailrace.parquet;

import com.github.luben.zstd.Zstd;
import io.airlift.compress.lz4.Lz4Decompressor;
import io.airlift.compress.lz4.Lz4HadoopStreams;
import io.airlift.compress.snappy.SnappyDecompressor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.zip.CRC32;
import java.util.zip.GZIPInputStream;
import org.apache.parquet.bytes.BytesInput;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.page.DataPage;
import org.apache.parquet.column.page.DataPageV1;
import org.apache.parquet.column.page.DataPageV2;
import org.apache.parquet.column.page.DictionaryPage;
import org.apache.parquet.column.page.PageReader;
import org.apache.parquet.format.DataPageHeader;
import org.apache.parquet.format.DataPageHeaderV2;
import org.apache.parquet.format.DictionaryPageHeader;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.Util;
import org.apache.parquet.format.converter.ParquetMetadataConverter;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.hadoop.metadata.ParquetMetadata;
import org.apache.parquet.io.InputFile;
import org.apache.parquet.io.ParquetDecodingException;
import org.apache.parquet.io.SeekableInputStream;
import org.apache.parquet.schema.MessageType;
import org.jspecify.annotations.Nullable;

/**
 * A file's footer and pages. The library's own reader of these cannot be loaded without Hadoop,
 * which is 48 MB.
 */
final class ParquetFile implements AutoCloseable {
  // The footer's length, and PAR1.
  private static final int TAIL = 8;
  private static final int MAGIC = 0x31524150;
  private static final ParquetMetadataConverter FORMAT = new ParquetMetadataConverter();

  private final InputFile input;
  private final long length;
  private final SeekableInputStream in;
  private final ParquetMetadata footer;

  ParquetFile(InputFile input) throws IOException {
    this.input = input;
    this.length = input.getLength();
    this.in = input.newStream();
    try {
      ByteBuffer tail = ByteBuffer.wrap(read(length - TAIL, TAIL)).order(ByteOrder.LITTLE_ENDIAN);
      int size = tail.getInt();
      require(tail.getInt() == MAGIC, "is no Parquet file, or is cut short or encrypted");
      footer =
          FORMAT.fromParquetMetadata(
              Util.readFileMetaData(new ByteArrayInputStream(read(length - TAIL - size, size))));
    } catch (IOException | RuntimeException e) {
      in.close();
      throw e;
    }
  }

  MessageType schema() {
    return footer.getFileMetaData().getSchema();
  }

  List<BlockMetaData> rowGroups() {
    return footer.getBlocks();
  }

  private byte[] read(long from, long count) throws IOException {
    require(
        from >= 0 && count >= 0 && count <= Math.min(Integer.MAX_VALUE - TAIL, length - from),
        "is cut short");
    byte[] bytes = new byte[(int) count];
    in.seek(from);
    in.readFully(bytes);
    return bytes;
  }

  /** Reads one column of a row group. Each page is decompressed when it is asked for. */
  Pages pages(BlockMetaData group, ColumnDescriptor column) throws IOException {
    ColumnChunkMetaData chunk =
        group.getColumns().stream()
            .filter(each -> Arrays.equals(each.getPath().toArray(), column.getPath()))
            .findFirst()
            .orElseThrow(
                () -> new ParquetDecodingException(this + " has a row group without " + column));
    return new Pages(chunk, read(chunk.getStartingPos(), chunk.getTotalSize()));
  }

  private record Page(PageHeader header, int at) {
    int values() {
      return header.isSetData_page_header()
          ? header.getData_page_header().getNum_values()
          : header.getData_page_header_v2().getNum_values();
    }
  }

  final class Pages implements PageReader {
    private final ColumnChunkMetaData chunk;
    private final byte[] bytes;
    private final Deque<Page> data = new ArrayDeque<>();
    private @Nullable Page dictionary;
    // The values before the next page, and before the one that the present reader began with.
    private long passed;
    private long skipped;

    Pages(ColumnChunkMetaData chunk, byte[] bytes) throws IOException {
      this.chunk = chunk;
      this.bytes = bytes;
      ByteArrayInputStream rest = new ByteArrayInputStream(bytes);
      long values = 0;
      while (values < chunk.getValueCount()) {
        PageHeader header = Util.readPageHeader(rest);
        Page page = new Page(header, bytes.length - rest.available());
        int size = header.getCompressed_page_size();
        require(size >= 0 && rest.skip(size) == size, "has a page that is cut short");

        if (header.isSetDictionary_page_header()) {
          dictionary = page;
        } else if (header.isSetData_page_header() || header.isSetData_page_header_v2()) {
          data.add(page);
          values += page.values();
        }
      }
      require(values == chunk.getValueCount(), "has pages with more values than their column");
    }

    /**
     * Drops the pages that end before a value. If there were any, a new reader must begin with the
     * next.
     */
    boolean skipTo(long value) {
      long before = passed;
      while (data.size() > 1 && passed + data.element().values() <= value) {
        passed += data.remove().values();
      }
      skipped = passed > before ? passed : skipped;
      return passed > before;
    }

    long skipped() {
      return skipped;
    }

    private void check(Page page) {
      CRC32 crc = new CRC32();
      crc.update(bytes, page.at, page.header.getCompressed_page_size());
      require(
          !page.header.isSetCrc() || page.header.getCrc() == (int) crc.getValue(),
          "has a page that does not match its checksum");
    }

    @Override
    public long getTotalValueCount() {
      return chunk.getValueCount() - skipped;
    }

    @Override
    public @Nullable DictionaryPage readDictionaryPage() {
      if (dictionary == null) {
        return null;
      }
      check(dictionary);
      DictionaryPageHeader header = dictionary.header.getDictionary_page_header();
      return new DictionaryPage(
          plain(dictionary, 0, chunk.getCodec()),
          header.getNum_values(),
          FORMAT.getEncoding(header.getEncoding()));
    }

    @Override
    public @Nullable DataPage readPage() {
      Page page = data.poll();
      if (page == null) {
        return null;
      }
      check(page);
      passed += page.values();
      if (page.header.isSetData_page_header()) {
        DataPageHeader header = page.header.getData_page_header();
        return new DataPageV1(
            plain(page, 0, chunk.getCodec()),
            header.getNum_values(),
            page.header.getUncompressed_page_size(),
            null,
            FORMAT.getEncoding(header.getRepetition_level_encoding()),
            FORMAT.getEncoding(header.getDefinition_level_encoding()),
            FORMAT.getEncoding(header.getEncoding()));
      }
      // Its levels come first, and are never compressed.
      DataPageHeaderV2 header = page.header.getData_page_header_v2();
      int repetitions = header.getRepetition_levels_byte_length();
      int definitions = header.getDefinition_levels_byte_length();
      return DataPageV2.uncompressed(
          header.getNum_rows(),
          header.getNum_nulls(),
          header.getNum_values(),
          BytesInput.from(bytes, page.at, repetitions),
          BytesInput.from(bytes, page.at + repetitions, definitions),
          FORMAT.getEncoding(header.getEncoding()),
          plain(
              page,
              repetitions + definitions,
              header.isIs_compressed() ? chunk.getCodec() : CompressionCodecName.UNCOMPRESSED),
          null);
    }

    private BytesInput plain(Page page, int skipped, CompressionCodecName codec) {
      int at = page.at + skipped;
      int size = page.header.getCompressed_page_size() - skipped;
      if (codec == CompressionCodecName.UNCOMPRESSED || size == 0) {
        return BytesInput.from(bytes, at, size);
      }
      try {
        byte[] out = new byte[page.header.getUncompressed_page_size() - skipped];
        long got =
            switch (codec) {
              case ZSTD -> Zstd.decompressByteArray(out, 0, out.length, bytes, at, size);
              case SNAPPY ->
                  new SnappyDecompressor().decompress(bytes, at, size, out, 0, out.length);
              case LZ4_RAW -> new Lz4Decompressor().decompress(bytes, at, size, out, 0, out.length);
              case LZ4 ->
                  fill(
                      out,
                      new Lz4HadoopStreams()
                          .createInputStream(new ByteArrayInputStream(bytes, at, size)));
              case GZIP ->
                  fill(out, new GZIPInputStream(new ByteArrayInputStream(bytes, at, size)));
              case UNCOMPRESSED, BROTLI, LZO ->
                  throw new IOException("Tailrace cannot read " + codec);
            };
        require(got == out.length, "has a page of another size than it says");
        return BytesInput.from(out);
      } catch (IOException | RuntimeException e) {
        throw new ParquetDecodingException(
            ParquetFile.this + " has a page that cannot be decompressed: " + e.getMessage(), e);
      }
    }
  }

  private static int fill(byte[] out, InputStream from) throws IOException {
    try (from) {
      return from.readNBytes(out, 0, out.length);
    }
  }

  private void require(boolean sound, String fault) {
    if (!sound) {
      throw new ParquetDecodingException(this + " " + fault);
    }
  }

  @Override
  public String toString() {
    return input.toString();
  }

  @Override
  public void close() throws IOException {
    in.close();
  }
}
