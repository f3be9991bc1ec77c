package dev.tailrace.pgwire.types;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.pgwire.Wire;

/** Turns a numeric's binary form into the text that the server would print. */
final class NumericPrinter implements Decoder {
  private final Scratch scratch = new Scratch();

  @Override
  public void decode(byte[] wire, int at, int length, RowWriter out) {
    int count = DecimalDecoder.countDigits(wire, at, length);
    int sign = Short.toUnsignedInt(Wire.int16(wire, at + 4));
    if (sign == 0 || (sign == DecimalDecoder.NEGATIVE && count > 0)) {
      print(wire, at, count, out);
      return;
    }
    Malformed.unless(count == 0);
    out.writeString(
        switch (sign) {
          case DecimalDecoder.NAN -> "NaN";
          case 0xD000 -> "Infinity";
          case 0xF000 -> "-Infinity";
          default -> throw Malformed.value();
        });
  }

  private void print(byte[] wire, int at, int count, RowWriter out) {
    int weight = Math.max(Wire.int16(wire, at + 2), 0);
    int scale = Wire.int16(wire, at + 6);
    int lastPower = Wire.int16(wire, at + 2) - count + 1;
    Malformed.unless(scale >= 0 && (count == 0 || lastPower >= -(scale + 3) / 4));
    // The first byte is left free for a sign.
    int point = 1 + 4 * (weight + 1);
    byte[] text = scratch.atLeast(point + 1 + scale + 4);
    for (int power = weight; power >= -(scale + 3) / 4; power--) {
      int digit = DecimalDecoder.digit(wire, at, power);
      int last = point - 4 * power - (power >= 0 ? 1 : 0);
      for (int i = 0; i < 4; i++, digit /= 10) {
        text[last - i] = (byte) ('0' + digit % 10);
      }
    }
    // The scale must hide no digit.
    for (int hidden = scale; hidden % 4 != 0; hidden++) {
      Malformed.unless(text[point + 1 + hidden] == '0');
    }
    text[point] = '.';
    int start = 1;
    while (start < point - 1 && text[start] == '0') {
      start++;
    }
    if (Wire.int16(wire, at + 4) == DecimalDecoder.NEGATIVE) {
      text[--start] = '-';
    }
    out.writeUtf8(text, start, (scale > 0 ? point + 1 + scale : point) - start);
  }
}
