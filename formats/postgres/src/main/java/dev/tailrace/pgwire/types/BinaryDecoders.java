package dev.tailrace.pgwire.types;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.DataType;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.pgwire.Wire;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Reads the forms that types' send functions write. One class serves all plain types, since a
 * switch costs far less than a call that may go to any of a dozen classes.
 */
public final class BinaryDecoders implements Decoder {

  private static final byte[] HEX = "0123456789abcdef".getBytes(US_ASCII);

  private static final int[] UUID_PLACES = {
    0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34
  };

  private final Codec codec;
  private final @Nullable DecimalDecoder decimals;
  private final byte[] uuid = "00000000-0000-0000-0000-000000000000".getBytes(US_ASCII);

  private BinaryDecoders(Codec codec, DataType type) {
    this.codec = codec;
    this.decimals = codec == Codec.DECIMAL ? new DecimalDecoder(type) : null;
  }

  /** A new decoder, for one thread. */
  public static Decoder of(Codec codec, DataType type, boolean array) {
    return array
        ? array(of(codec, requireNonNull(type.element()), false))
        : switch (codec) {
          case NUMERIC -> new NumericPrinter();
          case VECTOR -> BinaryDecoders::vector;
          case PRINTED -> throw new IllegalArgumentException("this type has no binary decoder");
          default -> new BinaryDecoders(codec, type);
        };
  }

  @Override
  public void decode(byte[] wire, int at, int length, RowWriter out) {
    switch (codec) {
      case BOOL -> bool(wire, at, length, out);
      case INT2 -> out.writeShort(int16(wire, at, length));
      case INT4 -> out.writeInt(int32(wire, at, length));
      case INT8 -> out.writeLong(int64(wire, at, length));
      case FLOAT4 -> out.writeFloat(Float.intBitsToFloat(int32(wire, at, length)));
      case FLOAT8 -> out.writeDouble(Double.longBitsToDouble(int64(wire, at, length)));
      case DECIMAL -> requireNonNull(decimals).binary(wire, at, length, out);
      case TEXT -> Malformed.writeText(wire, at, length, out);
      case JSONB -> jsonb(wire, at, length, out);
      case UUID -> uuid(wire, at, length, out);
      case BYTEA -> out.writeBytes(wire, at, length);
      case DATE -> out.writeDate(date(int32(wire, at, length)));
      case TIME -> out.writeTime(Times.timeOfDay(int64(wire, at, length)));
      case TIMESTAMP -> out.writeTimestamp(timestamp(int64(wire, at, length)));
      case NUMERIC, VECTOR, PRINTED -> throw new AssertionError(codec);
    }
  }

  private static void bool(byte[] wire, int at, int length, RowWriter out) {
    Malformed.unless(length == 1 && (wire[at] & ~1) == 0);
    out.writeBoolean(wire[at] != 0);
  }

  private static short int16(byte[] wire, int at, int length) {
    Malformed.unless(length == Short.BYTES);
    return Wire.int16(wire, at);
  }

  private static int int32(byte[] wire, int at, int length) {
    Malformed.unless(length == Integer.BYTES);
    return Wire.int32(wire, at);
  }

  private static long int64(byte[] wire, int at, int length) {
    Malformed.unless(length == Long.BYTES);
    return Wire.int64(wire, at);
  }

  /** A version byte comes before the text. */
  private static void jsonb(byte[] wire, int at, int length, RowWriter out) {
    Malformed.unless(length > 0 && wire[at] == 1);
    Malformed.writeText(wire, at + 1, length - 1, out);
  }

  private static int date(int days) {
    return days == Integer.MAX_VALUE
        ? days
        : days == Integer.MIN_VALUE ? -Integer.MAX_VALUE : Times.daysSince1970(days);
  }

  private static long timestamp(long micros) {
    return micros == Long.MAX_VALUE
        ? micros
        : micros == Long.MIN_VALUE ? -Long.MAX_VALUE : Times.since1970(micros);
  }

  private void uuid(byte[] wire, int at, int length, RowWriter out) {
    Malformed.unless(length == UUID_PLACES.length);
    for (int i = 0; i < UUID_PLACES.length; i++) {
      uuid[UUID_PLACES[i]] = HEX[(wire[at + i] >> 4) & 15];
      uuid[UUID_PLACES[i] + 1] = HEX[wire[at + i] & 15];
    }
    out.writeUtf8(uuid, 0, uuid.length);
  }

  private static void vector(byte[] wire, int at, int length, RowWriter out) {
    Malformed.unless(length >= 4 && length == 4 + Float.BYTES * Wire.int16(wire, at));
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
      Malformed.unless(length >= 12);
      int dimensions = Wire.int32(wire, at);
      Malformed.unless(dimensions >= 0 && length >= 12 + 8L * dimensions);
      if (dimensions > 1 || (dimensions == 1 && Wire.int32(wire, at + 16) != 1)) {
        throw ArrayTextDecoder.otherShape();
      }
      int left = dimensions == 0 ? 0 : Wire.int32(wire, at + 12);
      int next = at + 12 + 8 * dimensions;
      int end = at + length;
      out.beginList();
      for (; left > 0 && end - next >= 4; left--) {
        int size = Wire.int32(wire, next);
        next += 4;
        Malformed.unless(size >= -1 && size <= end - next);
        if (size < 0) {
          out.writeNull();
        } else {
          element.decode(wire, next, size, out);
          next += size;
        }
      }
      Malformed.unless(left == 0 && next == end);
      out.endList();
    };
  }
}
