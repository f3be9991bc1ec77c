package dev.tailrace.builder;

import java.util.Arrays;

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
    return ascii == at + length
        || org.apache.arrow.vector.util.Text.validateUTF8NoThrow(
            Arrays.copyOfRange(bytes, ascii, at + length));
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
