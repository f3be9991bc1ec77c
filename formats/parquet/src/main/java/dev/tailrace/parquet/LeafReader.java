package dev.tailrace.parquet;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Decimal128;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.Utf8;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.OptionalLong;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.ColumnReader;
import org.apache.parquet.column.impl.ColumnReaderImpl;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.io.ParquetDecodingException;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.io.api.PrimitiveConverter;
import org.apache.parquet.schema.PrimitiveType;
import org.jspecify.annotations.Nullable;

/** Moves forward through the levels and values of one leaf of a file. */
final class LeafReader {
  private final ParquetFile file;
  private final ColumnDescriptor descriptor;
  private final Kind kind;
  private final int precision;
  // Whether the column has been widened to 64 bits since the file was written.
  private final boolean narrow;
  private final boolean binary;
  private @Nullable ColumnReader reader;
  private int group = -1;
  private ParquetFile.@Nullable Pages pages;
  private long groupStart;
  private long groupEnd;
  private long nextRow;
  private long valuesLeft;

  LeafReader(ParquetFile file, ColumnDescriptor descriptor, DataType type) {
    this.file = file;
    this.descriptor = descriptor;
    this.kind = type.kind();
    this.precision = type.precision();
    this.binary =
        descriptor.getPrimitiveType().getPrimitiveTypeName()
            == PrimitiveType.PrimitiveTypeName.BINARY;
    this.narrow =
        descriptor.getPrimitiveType().getPrimitiveTypeName()
                == PrimitiveType.PrimitiveTypeName.INT32
            || descriptor.getPrimitiveType().getPrimitiveTypeName()
                == PrimitiveType.PrimitiveTypeName.FLOAT;
  }

  /** Moves to the start of a row. The caller must then advance past all of it. */
  void seek(long row) throws IOException {
    if (row < nextRow) {
      throw new IllegalArgumentException("row " + row + " was passed already");
    }
    if (row > nextRow || row >= groupEnd) {
      approach(row);
    }
    ColumnReader cells = requireNonNull(reader);
    for (; nextRow < row; nextRow++) {
      do {
        if (definition() == descriptor.getMaxDefinitionLevel()) {
          cells.skip();
        }
        advance();
      } while (repetition() > 0);
    }
    nextRow++;
  }

  int definition() {
    // At its end the library would give the last value again.
    require(valuesLeft > 0, "fewer values than rows");
    return requireNonNull(reader).getCurrentDefinitionLevel();
  }

  /** It is 0 at the start of a row, and at the end of a row group. */
  int repetition() {
    return valuesLeft > 0 ? requireNonNull(reader).getCurrentRepetitionLevel() : 0;
  }

  void advance() {
    requireNonNull(reader).consume();
    valuesLeft--;
  }

  /** Goes to a row's group, and in a column with a value for each row, to its page. */
  private void approach(long row) throws IOException {
    List<BlockMetaData> groups = file.rowGroups();
    boolean opens = row >= groupEnd;
    while (row >= groupEnd) {
      require(group + 1 < groups.size(), "fewer rows than were asked for");
      groupStart = groupEnd;
      groupEnd += groups.get(++group).getRowCount();
    }
    ParquetFile.Pages next =
        opens ? file.pages(groups.get(group), descriptor) : requireNonNull(pages);
    if ((descriptor.getMaxRepetitionLevel() == 0 && next.skipTo(row - groupStart)) || opens) {
      pages = next;
      nextRow = groupStart + next.skipped();
      valuesLeft = next.getTotalValueCount();
      reader = new ColumnReaderImpl(descriptor, next, new PrimitiveConverter() {}, null);
    }
  }

  /** Copies the value here, which must be present, and advances. */
  void copy(RowWriter out) {
    ColumnReader cells = requireNonNull(reader);
    switch (kind) {
      case BOOLEAN -> out.writeBoolean(cells.getBoolean());
      case INT16 -> {
        require(cells.getInteger() == (short) cells.getInteger(), "a number beyond 16 bits");
        out.writeShort((short) cells.getInteger());
      }
      case INT32 -> out.writeInt(cells.getInteger());
      case INT64 -> out.writeLong(narrow ? cells.getInteger() : cells.getLong());
      case FLOAT32 -> out.writeFloat(cells.getFloat());
      case FLOAT64 -> out.writeDouble(narrow ? cells.getFloat() : cells.getDouble());
      case DATE -> out.writeDate(binary ? (int) printed(cells) : cells.getInteger());
      case TIME -> out.writeTime(binary ? printed(cells) : cells.getLong());
      case TIMESTAMP -> out.writeTimestamp(binary ? printed(cells) : cells.getLong());
      case DECIMAL -> decimal(cells, out);
      case STRING, BYTES -> bytes(cells.getBinary(), out);
      case LIST, STRUCT, MAP, VECTOR -> throw new IllegalStateException(kind + " is no leaf");
    }
    advance();
  }

  private long printed(ColumnReader cells) {
    OptionalLong value = PrintedTimes.parse(cells.getBinary().toStringUsingUTF8(), kind);
    require(value.isPresent(), "text that is no date or time");
    return value.getAsLong();
  }

  private void bytes(Binary value, RowWriter out) {
    ByteBuffer buffer = value.toByteBuffer();
    int start = buffer.arrayOffset() + buffer.position();
    if (kind == Kind.STRING) {
      require(Utf8.isValid(buffer.array(), start, buffer.remaining()), "text that is not UTF-8");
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
    Decimal128 value = Decimal128.of(unscaled);
    require(
        unscaled.bitLength() < 128 && Decimal128.fits(value.high(), value.low(), precision),
        "a number with too many digits");
    out.writeDecimal(value);
  }

  private void require(boolean sound, String fault) {
    if (!sound) {
      throw new ParquetDecodingException(
          "column " + String.join(".", descriptor.getPath()) + " of " + file + " has " + fault);
    }
  }
}
