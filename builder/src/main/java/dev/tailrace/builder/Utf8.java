package dev.tailrace.builder;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * For sources whose text may not be what it claims, since {@link RowWriter#writeUtf8} checks
 * nothing.
 */
public final class Utf8 {
  private static final VarHandle WORD =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
  private static final long HIGH_BITS = 0x8080808080808080L;

  private Utf8() {}

  public static boolean isValid(byte[] bytes, int at, int length) {
    int end = at + length;
    int next = at;
    while (next <= end - Long.BYTES && ((long) WORD.get(bytes, next) & HIGH_BITS) == 0) {
      next += Long.BYTES;
    }
    while (next < end) {
      int first = bytes[next++];
      if (first < 0) {
        next = afterCharacter(first & 0xff, bytes, next, end);
        if (next < 0) {
          return false;
        }
      }
    }
    return true;
  }

  /** Where a character of several bytes ends, or -1 if it is none. */
  private static int afterCharacter(int first, byte[] bytes, int at, int end) {
    int more = first < 0xE0 ? 1 : first < 0xF0 ? 2 : 3;
    if (first < 0xC2 || first > 0xF4 || end - at < more) {
      return -1;
    }
    // These bounds rule out overlong forms, surrogates, and all past U+10FFFF.
    int lowest = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    int highest = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    int second = bytes[at] & 0xff;
    boolean valid = second >= lowest && second <= highest;
    for (int i = 1; i < more; i++) {
      valid &= (bytes[at + i] & 0xC0) == 0x80;
    }
    return valid ? at + more : -1;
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
