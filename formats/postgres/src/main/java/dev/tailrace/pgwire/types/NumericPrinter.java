package dev.tailrace.pgwire.types;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.pgwire.Wire;

/** Turns a numeric's binary form into the text that the server would print. */
final class NumericPrinter implements Decoder {
  private final Scratch scratch = new Scratch();

  @Override
  public void decode(byte[] wire, int at, int length, RowWriter out) {
    switch (Short.toUnsignedInt(Wire.int16(wire, at + 4))) {
      case 0xC000 -> out.writeString("NaN");
      case 0xD000 -> out.writeString("Infinity");
      case 0xF000 -> out.writeString("-Infinity");
      default -> print(wire, at, out);
    }
  }

  private void print(byte[] wire, int at, RowWriter out) {
    int weight = Math.max(Wire.int16(wire, at + 2), 0);
    int scale = Wire.int16(wire, at + 6);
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
