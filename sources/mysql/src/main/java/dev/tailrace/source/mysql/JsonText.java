package dev.tailrace.source.mysql;

import com.fasterxml.jackson.core.io.NumberOutput;
import com.github.shyiko.mysql.binlog.event.deserialization.json.JsonBinary;
import com.github.shyiko.mysql.binlog.event.deserialization.json.JsonFormatter;
import dev.tailrace.pipeline.contract.UnfitValueException;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Locale;

/** Prints MySQL's binary JSON just as the server does, so that the log and a copy agree. */
final class JsonText implements JsonFormatter {
  private final StringBuilder out = new StringBuilder();

  private JsonText() {}

  static String of(byte[] binary) {
    if (binary.length == 0) {
      return "null";
    }
    JsonText text = new JsonText();
    try {
      JsonBinary.parse(binary, text);
    } catch (IOException e) {
      throw new UnfitValueException("JSON that cannot be read", false);
    }
    return text.out.toString();
  }

  @Override
  public void beginObject(int size) {
    out.append('{');
  }

  @Override
  public void beginArray(int size) {
    out.append('[');
  }

  @Override
  public void endObject() {
    out.append('}');
  }

  @Override
  public void endArray() {
    out.append(']');
  }

  @Override
  public void nextEntry() {
    out.append(", ");
  }

  @Override
  public void name(String name) {
    value(name);
    out.append(": ");
  }

  @Override
  public void value(String text) {
    out.append('"');
    for (int i = 0; i < text.length(); i++) {
      char character = text.charAt(i);
      int escape = "\"\\\b\f\n\r\t".indexOf(character);
      if (escape >= 0) {
        out.append('\\').append("\"\\bfnrt".charAt(escape));
      } else if (character < ' ') {
        out.append("\\u").append(HexFormat.of().toHexDigits(character));
      } else {
        out.append(character);
      }
    }
    out.append('"');
  }

  @Override
  public void value(int number) {
    out.append(number);
  }

  @Override
  public void value(long number) {
    out.append(number);
  }

  @Override
  public void value(double number) {
    BigDecimal digits =
        new BigDecimal(NumberOutput.toString(Math.abs(number), true)).stripTrailingZeros();
    int point = digits.precision() - digits.scale();
    out.append(Math.copySign(1, number) < 0 ? "-" : "");
    if (point > -15 && (point <= 15 || digits.scale() > 0)) {
      out.append(digits.toPlainString()).append(digits.scale() > 0 ? "" : ".0");
    } else {
      out.append(digits.scaleByPowerOfTen(1 - point).toPlainString()).append('e').append(point - 1);
    }
  }

  @Override
  public void value(BigInteger number) {
    out.append(number);
  }

  @Override
  public void value(BigDecimal number) {
    out.append(number.toPlainString());
  }

  @Override
  public void value(boolean truth) {
    out.append(truth);
  }

  @Override
  public void valueNull() {
    out.append("null");
  }

  @Override
  public void valueYear(int year) {
    out.append(year);
  }

  @Override
  public void valueDate(int year, int month, int day) {
    value(String.format(Locale.ROOT, "%04d-%02d-%02d", year, month, day));
  }

  @Override
  public void valueDatetime(
      int year, int month, int day, int hour, int minute, int second, int micros) {
    value(
        String.format(
            Locale.ROOT,
            "%04d-%02d-%02d %02d:%02d:%02d.%06d",
            year,
            month,
            day,
            hour,
            minute,
            second,
            micros));
  }

  @Override
  public void valueTime(int hour, int minute, int second, int micros) {
    value(String.format(Locale.ROOT, "%02d:%02d:%02d.%06d", hour, minute, second, micros));
  }

  @Override
  public void valueTimestamp(long seconds, int micros) {
    LocalDateTime time = LocalDateTime.ofEpochSecond(seconds, 0, ZoneOffset.UTC);
    valueDatetime(
        time.getYear(),
        time.getMonthValue(),
        time.getDayOfMonth(),
        time.getHour(),
        time.getMinute(),
        time.getSecond(),
        micros);
  }

  @Override
  public void valueOpaque(
      com.github.shyiko.mysql.binlog.event.deserialization.ColumnType type, byte[] bytes) {
    value(
        "base64:type"
            + type.getCode()
            + ":"
            + Base64.getMimeEncoder(76, new byte[] {'\n'}).encodeToString(bytes));
  }
}
