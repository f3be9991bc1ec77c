package dev.tailrace.pgwire.types;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.DataType;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.pgwire.Wire;
import java.util.UUID;

/** Decoders for the forms that types' send functions write. */
public final class BinaryDecoders {

  private static final byte[] HEX = "0123456789abcdef".getBytes(US_ASCII);

  private BinaryDecoders() {}

  /** A new decoder, for one thread. */
  public static Decoder of(Codec codec, DataType type, boolean array) {
    return array
        ? array(of(codec, requireNonNull(type.element()), false))
        : switch (codec) {
          case BOOL -> (wire, at, length, out) -> out.writeBoolean(wire[at] != 0);
          case INT2 -> (wire, at, length, out) -> out.writeShort(Wire.int16(wire, at));
          case INT4 -> (wire, at, length, out) -> out.writeInt(Wire.int32(wire, at));
          case INT8 -> (wire, at, length, out) -> out.writeLong(Wire.int64(wire, at));
          case FLOAT4 ->
              (wire, at, length, out) -> out.writeFloat(Float.intBitsToFloat(Wire.int32(wire, at)));
          case FLOAT8 ->
              (wire, at, length, out) ->
                  out.writeDouble(Double.longBitsToDouble(Wire.int64(wire, at)));
          case DECIMAL -> new DecimalDecoder(type)::binary;
          case NUMERIC -> new NumericPrinter();
          case TEXT -> (wire, at, length, out) -> out.writeUtf8(wire, at, length);
          // A version byte comes before the text.
          case JSONB -> (wire, at, length, out) -> out.writeUtf8(wire, at + 1, length - 1);
          case UUID -> uuid();
          case BYTEA -> (wire, at, length, out) -> out.writeBytes(wire, at, length);
          case DATE -> (wire, at, length, out) -> out.writeDate(date(Wire.int32(wire, at)));
          case TIME ->
              (wire, at, length, out) -> out.writeTime(Times.timeOfDay(Wire.int64(wire, at)));
          case TIMESTAMP ->
              (wire, at, length, out) -> out.writeTimestamp(timestamp(Wire.int64(wire, at)));
          case VECTOR -> BinaryDecoders::vector;
          case PRINTED -> throw new IllegalArgumentException("this type has no binary decoder");
        };
  }

  private static int date(int days) {
    return days == Integer.MAX_VALUE
        ? days
        : days == Integer.MIN_VALUE ? -Integer.MAX_VALUE : days + Wire.EPOCH_DAYS;
  }

  private static long timestamp(long micros) {
    return micros == Long.MAX_VALUE
        ? micros
        : micros == Long.MIN_VALUE ? -Long.MAX_VALUE : Times.since1970(micros);
  }

  private static Decoder uuid() {
    byte[] text = "00000000-0000-0000-0000-000000000000".getBytes(US_ASCII);
    int[] places = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
    return (wire, at, length, out) -> {
      for (int i = 0; i < places.length; i++) {
        text[places[i]] = HEX[(wire[at + i] >> 4) & 15];
        text[places[i] + 1] = HEX[wire[at + i] & 15];
      }
      out.writeUtf8(text, 0, text.length);
    };
  }

  private static void vector(byte[] wire, int at, int length, RowWriter out) {
    out.beginList();
    for (int i = at + 4; i < at + length; i += Float.BYTES) {
      out.writeFloat(Float.intBitsToFloat(Wire.int32(wire, i)));
    }
    out.endList();
  }

  /**
   * Dimensions, flags and element type; a size and a lower bound for each dimension; then the
   * elements.
   */
  private static Decoder array(Decoder element) {
    return (wire, at, length, out) -> {
      int dimensions = Wire.int32(wire, at);
      if (dimensions > 1 || (dimensions == 1 && Wire.int32(wire, at + 16) != 1)) {
        throw ArrayTextDecoder.otherShape();
      }
      out.beginList();
      for (int next = at + 20; next < at + length; ) {
        int size = Wire.int32(wire, next);
        if (size < 0) {
          out.writeNull();
        } else {
          element.decode(wire, next + 4, size, out);
        }
        next += 4 + Math.max(size, 0);
      }
      out.endList();
    };
  }
}
