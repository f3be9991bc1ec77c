package dev.tailrace.pgwire.types;

import static java.util.Objects.requireNonNull;

import ch.randelshofer.fastdoubleparser.JavaDoubleParser;
import ch.randelshofer.fastdoubleparser.JavaFloatParser;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.Utf8;
import dev.tailrace.pipeline.contract.UnfitValueException;
import java.util.HexFormat;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Decoders for what the server prints, under the settings that our sessions fix. */
public final class TextDecoders {
  private TextDecoders() {}

  /**
   * A new decoder, for one thread.
   *
   * @param delimiter an array's, or null for a column that is no array
   */
  public static Decoder of(Codec codec, DataType type, @Nullable Character delimiter) {
    return delimiter != null
        ? new ArrayTextDecoder(of(codec, requireNonNull(type.element()), null), delimiter)
        : switch (codec) {
          case BOOL -> (wire, at, length, out) -> out.writeBoolean(wire[at] == 't');
          case INT2 -> (wire, at, length, out) -> out.writeShort((short) integer(wire, at, length));
          case INT4 -> (wire, at, length, out) -> out.writeInt((int) integer(wire, at, length));
          case INT8 -> (wire, at, length, out) -> out.writeLong(integer(wire, at, length));
          case FLOAT4 -> TextDecoders::float4;
          case FLOAT8 ->
              (wire, at, length, out) ->
                  out.writeDouble(JavaDoubleParser.parseDouble(wire, at, length));
          case DECIMAL -> new DecimalDecoder(type)::text;
          case NUMERIC, TEXT, JSONB, UUID, PRINTED ->
              (wire, at, length, out) -> out.writeUtf8(wire, at, length);
          case BYTEA -> bytea(new Scratch());
          case DATE -> new Times()::date;
          case TIME -> new Times()::time;
          case TIMESTAMP -> new Times()::timestamp;
          case VECTOR -> new ArrayTextDecoder(TextDecoders::float4, ',');
        };
  }

  /** For a SQL_ASCII database, where the server vouches for no byte. */
  public static Decoder checkingUtf8(Decoder decoder) {

    return (wire, at, length, out) -> {
      if (!Utf8.isValid(wire, at, length)) {
        throw new UnfitValueException("bytes that are not UTF-8", false);
      }
      decoder.decode(wire, at, length, out);
    };
  }

  private static void float4(byte[] wire, int at, int length, RowWriter out) {
    out.writeFloat(JavaFloatParser.parseFloat(wire, at, length));
  }

  private static long integer(byte[] wire, int at, int length) {
    boolean negative = wire[at] == '-';
    // Counted downwards, since the smallest long has no opposite.
    long value = 0;
    for (int i = negative ? at + 1 : at; i < at + length; i++) {
      value = value * 10 - (wire[i] - '0');
    }
    return negative ? value : -value;
  }

  /** Reads the hex form, which starts with a backslash and an x. */
  private static Decoder bytea(Scratch scratch) {
    return (wire, at, length, out) -> {
      int count = (length - 2) / 2;
      byte[] bytes = scratch.atLeast(count);
      for (int i = 0; i < count; i++) {
        bytes[i] =
            (byte)
                ((HexFormat.fromHexDigit(wire[at + 2 + 2 * i]) << 4)
                    | HexFormat.fromHexDigit(wire[at + 3 + 2 * i]));
      }
      out.writeBytes(bytes, 0, count);
    };
  }
}
