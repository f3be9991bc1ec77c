package dev.tailrace.parquet;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Kind;
import dev.tailrace.builder.RowWriter;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.parquet.ParquetReadOptions;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.impl.ColumnReaderImpl;
import org.apache.parquet.conf.PlainParquetConfiguration;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.io.InputFile;
import org.apache.parquet.io.ParquetDecodingException;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.io.api.PrimitiveConverter;
import org.apache.parquet.schema.MessageType;
import org.jspecify.annotations.Nullable;

/**
 * Copies chosen cells of a file, whoever wrote it, into a {@link RowWriter}. Columns are found by
 * id. Each moves forward by itself, and is read only in the row groups where a cell of it is asked
 * for.
 */
public final class ParquetCursor implements AutoCloseable {
  private final ParquetFileReader file;
  private final List<ParquetField> fields;
  private final @Nullable Track[] tracks;

  public ParquetCursor(InputFile input, List<ParquetField> fields) throws IOException {
    try {
      this.file =
          ParquetFileReader.open(
              input,
              ParquetReadOptions.builder(new PlainParquetConfiguration())
                  .usePageChecksumVerification(true)
                  .build());
    } catch (RuntimeException e) {
      // The library has no type of its own for a file that is missing or cut short.
      throw new ParquetDecodingException(String.valueOf(e.getMessage()), e);
    }
    this.fields = fields;
    this.tracks = new Track[fields.size()];
  }

  public long rows() {
    return file.getRecordCount();
  }

  /** Copies one cell. For each column, rows must be asked for in rising order. */
  public void copy(int column, long row, RowWriter out) throws IOException {
    Track track = tracks[column];
    if (track == null) {
      track = new Track(fields.get(column));
      tracks[column] = track;
    }
    track.copy(row, out);
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private final class Track {
    private final ParquetField field;
    private final ColumnDescriptor descriptor;
    private final int presentLevel;
    private final int valueLevel;
    private @Nullable ColumnReader reader;
    private int group = -1;
    private long groupEnd;
    private long nextRow;
    private long valuesLeft;

    Track(ParquetField field) throws IOException {
      MessageType schema = file.getFileMetaData().getSchema();
      this.field = field;
      this.descriptor =
          schema.getColumns().stream()
              .filter(
                  column ->
                      column.getPrimitiveType().getId() != null
                          && column.getPrimitiveType().getId().intValue() == field.leafId())
              .findFirst()
              .orElseThrow(
                  () -> new IOException(file.getFile() + " has no column " + field.name()));
      this.presentLevel = schema.getMaxDefinitionLevel(descriptor.getPath()[0]);
      this.valueLevel = descriptor.getMaxDefinitionLevel();
    }

    void copy(long row, RowWriter out) throws IOException {
      if (row < nextRow) {
        throw new IllegalArgumentException("row " + row + " was passed already");
      }
      ColumnReader cells = row < groupEnd ? requireNonNull(reader) : openGroupOf(row);
      for (; nextRow < row; nextRow++) {
        do {
          if (cells.getCurrentDefinitionLevel() == valueLevel) {
            cells.skip();
          }
        } while (advance(cells));
      }
      nextRow++;
      if (!field.isList() || cells.getCurrentDefinitionLevel() < presentLevel) {
        value(cells, out);
        advance(cells);
        return;
      }
      out.beginList();
      do {
        if (cells.getCurrentDefinitionLevel() > presentLevel) {
          value(cells, out);
        }
      } while (advance(cells));
      out.endList();
    }

    /** Moves to the next value, and says whether it belongs to the same row. */
    private boolean advance(ColumnReader cells) {
      cells.consume();
      return --valuesLeft > 0 && cells.getCurrentRepetitionLevel() > 0;
    }

    private ColumnReader openGroupOf(long row) throws IOException {
      List<BlockMetaData> groups = file.getRowGroups();
      while (row >= groupEnd) {
        nextRow = groupEnd;
        groupEnd += groups.get(++group).getRowCount();
      }
      file.setRequestedSchema(List.of(descriptor));
      var pages = file.readRowGroup(group).getPageReader(descriptor);
      valuesLeft = pages.getTotalValueCount();
      reader = new ColumnReaderImpl(descriptor, pages, new PrimitiveConverter() {}, null);
      return reader;
    }

    private void value(ColumnReader cells, RowWriter out) {
      if (cells.getCurrentDefinitionLevel() < valueLevel) {
        out.writeNull();
        return;
      }
      switch (field.leaf().kind()) {
        case BOOLEAN -> out.writeBoolean(cells.getBoolean());
        case INT16 -> out.writeShort((short) cells.getInteger());
        case INT32 -> out.writeInt(cells.getInteger());
        case INT64 -> out.writeLong(cells.getLong());
        case FLOAT32 -> out.writeFloat(cells.getFloat());
        case FLOAT64 -> out.writeDouble(cells.getDouble());
        case DATE -> out.writeDate(cells.getInteger());
        case TIME -> out.writeTime(cells.getLong());
        case TIMESTAMP -> out.writeTimestamp(cells.getLong());
        case DECIMAL -> decimal(cells, out);
        case STRING, BYTES, LIST, STRUCT, MAP, VECTOR -> bytes(cells.getBinary(), out);
      }
    }

    private void bytes(Binary value, RowWriter out) {
      ByteBuffer buffer = value.toByteBuffer();
      int start = buffer.arrayOffset() + buffer.position();
      if (field.leaf().kind() == Kind.STRING) {
        out.writeUtf8(buffer.array(), start, buffer.remaining());
      } else {
        out.writeBytes(buffer.array(), start, buffer.remaining());
      }
    }

    private void decimal(ColumnReader cells, RowWriter out) {
      BigInteger unscaled =
          switch (descriptor.getPrimitiveType().getPrimitiveTypeName()) {
            case INT32 -> BigInteger.valueOf(cells.getInteger());
            case INT64 -> BigInteger.valueOf(cells.getLong());
            default -> new BigInteger(cells.getBinary().getBytesUnsafe());
          };
      out.writeDecimal(unscaled.shiftRight(Long.SIZE).longValue(), unscaled.longValue());
    }
  }
}
