package dev.tailrace.builder;

import java.util.List;

/**
 * Takes a row's cells in schema order. A cell call never throws for a wrong type or count: the call
 * that ends the row does, and names the column.
 */
public interface RowWriter {
  void writeNull();

  /** A value that the update did not touch and the log left out. */
  void writeUnchanged();

  void writeBoolean(boolean value);

  void writeShort(short value);

  void writeInt(int value);

  void writeLong(long value);

  void writeFloat(float value);

  void writeDouble(double value);

  /** The halves of a two's complement integer at the column's scale, and within its precision. */
  void writeDecimal(long high, long low);

  default void writeDecimal(Decimal128 value) {
    writeDecimal(value.high(), value.low());
  }

  void writeString(String value);

  /** Text that is already valid UTF-8. The bytes are copied. */
  void writeUtf8(byte[] bytes, int offset, int length);

  void writeBytes(byte[] bytes, int offset, int length);

  void writeDate(int epochDays);

  void writeTime(long microsOfDay);

  void writeTimestamp(long epochMicros);

  /** Opens a list or a vector. Its elements follow as ordinary calls. */
  void beginList();

  void endList();

  /** Opens a struct. Its fields follow in order. */
  void beginStruct();

  void endStruct();

  /** Opens a map. Its keys and values follow in turn. */
  void beginMap();

  void endMap();

  /** Copies a cell of another batch, be it present, null or unchanged. */
  void writeCell(Column from, int row);

  /** Copies every cell of a row of another batch. */
  default void writeCells(List<Column> from, int row) {
    for (int i = 0; i < from.size(); i++) {
      writeCell(from.get(i), row);
    }
  }

  /** Opens the before image of an update. It comes ahead of the new row, and has every column. */
  void beginBefore();

  void endBefore();

  /** Says where a read would resume after the rows so far. */
  void resumeAt(String cursor);

  /** Ends a row of a copy. */
  void endRow();

  /** Ends a change, the {@code ordinal}th of its transaction. */
  void endRow(Operation operation, Commit commit, long ordinal);
}
