package dev.tailrace.builder;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.IOException;
import java.time.DateTimeException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Meanings that a column's values can have beyond their physical type. Text is stored as Postgres
 * prints it.
 */
public enum LogicalType {
  UUID(Kind.STRING, "123e4567-e89b-12d3-a456-426614174000"),
  JSON(Kind.STRING, "{\"a\": 1}"),
  /** Microseconds. */
  DURATION(Kind.INT64, "26:03:04.5"),
  IPV4(Kind.STRING, "192.0.2.1"),
  IPV6(Kind.STRING, "2001:db8::1"),
  CIDR(Kind.STRING, "192.0.2.0/24, with no bit set after the prefix"),
  MAC(Kind.STRING, "08:00:2b:01:02:03"),
  PORT(Kind.INT32, "443, from 0 to 65535"),
  /** IANA's number. The common ones print as their names. */
  IP_PROTOCOL(Kind.INT16, "tcp, or a number from 0 to 255");

  private static final Map<String, LogicalType> BY_TAG =
      Arrays.stream(values()).collect(Collectors.toMap(LogicalType::tag, type -> type));
  private static final Pattern UUID_FORM =
      Pattern.compile(
          "(\\p{XDigit}{8})-?(\\p{XDigit}{4})-?(\\p{XDigit}{4})-?(\\p{XDigit}{4})-?(\\p{XDigit}{12})");
  private static final Pattern CLOCK =
      Pattern.compile("(-?)(\\d{1,10}):([0-5]\\d):([0-5]\\d(?:\\.\\d{1,6})?)");
  private static final JsonFactory JSON_READER =
      JsonFactory.builder()
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxNestingDepth(Integer.MAX_VALUE)
                  .maxNumberLength(Integer.MAX_VALUE)
                  .maxNameLength(Integer.MAX_VALUE)
                  .build())
          .build();

  private final Kind kind;
  private final String example;

  LogicalType(Kind kind, String example) {
    this.kind = kind;
    this.example = example;
  }

  /** The logical type of a column's own cells, or null if it has none of these. */
  public static @Nullable LogicalType of(ColumnSpec spec) {
    LogicalType type = BY_TAG.get(spec.logical());
    return (type != null && type.kind == spec.type().kind()) ? type : null;
  }

  public String tag() {
    return name().toLowerCase(Locale.ROOT);
  }

  public Kind kind() {
    return kind;
  }

  /**
   * Validates text, and gives the value that stands for it, as {@link Values} has it.
   *
   * @throws IllegalArgumentException that shows a right form, and not the text
   */
  public Object parse(String text) {
    try {
      return switch (this) {
        case UUID -> String.join("-", groups(UUID_FORM, text)).toLowerCase(Locale.ROOT);
        case JSON -> json(text);
        case DURATION -> duration(text);
        case IPV4 -> Addresses.print(Addresses.ipv4(text));
        case IPV6 -> Addresses.print(Addresses.ipv6(text));
        case CIDR -> Addresses.cidr(text);
        case MAC -> Addresses.mac(text);
        case PORT -> Addresses.number(text, 65_535);
        case IP_PROTOCOL -> Addresses.protocol(text);
      };
    } catch (IllegalArgumentException
        | ArithmeticException
        | DateTimeException
        | IOException invalid) {
      throw new IllegalArgumentException(
          "the value is no " + tag() + "; write one like " + example);
    }
  }

  private static List<String> groups(Pattern form, String text) {
    Matcher match = form.matcher(text);
    if (!match.matches()) {
      throw new IllegalArgumentException();
    }
    return IntStream.rangeClosed(1, match.groupCount()).mapToObj(match::group).toList();
  }

  private static String json(String text) throws IOException {
    try (JsonParser parser = JSON_READER.createParser(text)) {
      if (parser.nextToken() == null || parser.skipChildren().nextToken() != null) {
        throw new IllegalArgumentException();
      }
    }
    return text;
  }

  /** As a clock shows it, or in ISO 8601. */
  private static Duration duration(String text) {
    if (text.contains("P")) {
      return Duration.parse(text);
    }
    List<String> parts = groups(CLOCK, text);
    return Duration.parse(
        parts.get(0) + "PT" + parts.get(1) + "H" + parts.get(2) + "M" + parts.get(3) + "S");
  }
}
