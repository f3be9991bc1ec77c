package dev.tailrace.source.mysql;

import java.nio.charset.Charset;
import java.nio.charset.CharsetDecoder;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The server's character sets. */
final class Encodings {
  private static final Map<String, String> JAVA_NAMES =
      Map.ofEntries(
          Map.entry("latin1", "windows-1252"),
          Map.entry("latin2", "ISO-8859-2"),
          Map.entry("latin5", "ISO-8859-9"),
          Map.entry("latin7", "ISO-8859-13"),
          Map.entry("cp1250", "windows-1250"),
          Map.entry("cp1251", "windows-1251"),
          Map.entry("cp1256", "windows-1256"),
          Map.entry("cp1257", "windows-1257"),
          Map.entry("cp850", "IBM850"),
          Map.entry("cp852", "IBM852"),
          Map.entry("koi8r", "KOI8-R"),
          Map.entry("ucs2", "UTF-16BE"),
          Map.entry("utf16", "UTF-16BE"),
          Map.entry("utf16le", "UTF-16LE"),
          Map.entry("utf32", "UTF-32BE"),
          Map.entry("cp932", "windows-31j"),
          Map.entry("gbk", "x-mswin-936"),
          Map.entry("gb2312", "GB2312"),
          Map.entry("euckr", "x-windows-949"));

  private Encodings() {}

  /** Whether valid text in it is valid UTF-8. */
  static boolean isUtf8(@Nullable String charset) {
    return charset != null && (charset.startsWith("utf8") || charset.equals("ascii"));
  }

  static boolean isKnown(String charset) {
    return isUtf8(charset) || JAVA_NAMES.containsKey(charset);
  }

  static CharsetDecoder decoder(String charset) {
    return Charset.forName(JAVA_NAMES.get(charset)).newDecoder();
  }

  /** The server's latin1 is Windows-1252, with its five holes taken for control characters. */
  static char[] latin1() {
    char[] table = new char[256];
    for (int code = 0; code < table.length; code++) {
      char decoded =
          new String(new byte[] {(byte) code}, Charset.forName(JAVA_NAMES.get("latin1"))).charAt(0);
      table[code] = decoded == '\uFFFD' ? (char) code : decoded;
    }
    return table;
  }
}
