package dev.tailrace.builder;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;

/**
 * For sources whose text may not be what it claims, since {@link RowWriter#writeUtf8} checks
 * nothing.
 */
public final class Utf8 {
  private Utf8() {}

  public static boolean isValid(byte[] bytes, int at, int length) {
    int ascii = at;
    while (ascii < at + length && bytes[ascii] >= 0) {
      ascii++;
    }
    // Arrow's own check lets a character pass that is cut short at the end.
    return ascii == at + length
        || !UTF_8
            .newDecoder()
            .decode(
                ByteBuffer.wrap(bytes, ascii, at + length - ascii),
                CharBuffer.allocate(length),
                true)
            .isError();
  }

  /** Half a surrogate pair has no UTF-8, and would become a question mark. */
  static String requireWhole(String text) {
    for (int at = 0; at < text.length(); at++) {
      if (Character.isSurrogate(text.charAt(at))
          && Character.isBmpCodePoint(text.codePointAt(at++))) {
        throw new IllegalArgumentException("the text has half a surrogate pair");
      }
    }
    return text;
  }
}
