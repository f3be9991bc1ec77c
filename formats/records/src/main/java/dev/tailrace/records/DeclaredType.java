package dev.tailrace.records;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonCreator;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.LogicalType;
import dev.tailrace.pipeline.config.Nearest;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.EnumUtils;
import org.jspecify.annotations.Nullable;

/**
 * A type as users write it, such as {@code bigint} or {@code list<struct<ip: ipv4, port: port>>}.
 */
public final class DeclaredType {
  private static final int DEEPEST = 32;
  private static final Pattern TOKEN =
      Pattern.compile("\"(?:[^\"]|\"\")++\"|[\\p{L}\\p{N}_$@-]++|\\S");
  private static final Map<String, Kind> PLAIN = new TreeMap<>();

  static {
    Map.of(
            Kind.BOOLEAN,
            "boolean bool",
            Kind.INT16,
            "smallint int16",
            Kind.INT32,
            "int integer int32",
            Kind.INT64,
            "bigint long int64",
            Kind.FLOAT32,
            "float real float32",
            Kind.FLOAT64,
            "double float64",
            Kind.STRING,
            "string text",
            Kind.BYTES,
            "bytes binary",
            Kind.DATE,
            "date")
        .forEach(
            (kind, names) ->
                Pattern.compile(" ").splitAsStream(names).forEach(name -> PLAIN.put(name, kind)));
  }

  private final ColumnSpec spec;

  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  public DeclaredType(String text) {
    Deque<String> tokens =
        TOKEN
            .matcher(text)
            .results()
            .map(MatchResult::group)
            .collect(Collectors.toCollection(ArrayDeque::new));
    spec = type("", tokens, 0);
    if (!tokens.isEmpty()) {
      throw new IllegalArgumentException("'" + tokens.element() + "' follows a whole type");
    }
  }

  public static List<ColumnSpec> columns(Map<String, DeclaredType> declared) {
    return declared.entrySet().stream()
        .map(column -> column.getValue().spec.named(column.getKey()))
        .toList();
  }

  private static ColumnSpec type(String column, Deque<String> in, int depth) {
    if (depth > DEEPEST) {
      throw new IllegalArgumentException("types nest at most " + DEEPEST + " deep");
    }
    String name = next(in).toLowerCase(Locale.ROOT);
    return switch (name) {
      case "decimal", "numeric" -> {
        expect(in, "(");
        int precision = number(in);
        int scale = skip(in, ",") ? number(in) : 0;
        expect(in, ")");
        yield ColumnSpec.of(column, DataType.decimal(precision, scale));
      }
      case "vector" -> {
        expect(in, "(");
        int length = number(in);
        expect(in, ")");
        yield ColumnSpec.of(column, DataType.vector(length));
      }
      case "time", "timestamp", "timestamptz" ->
          new ColumnSpec(
              column,
              name.equals("timestamptz")
                  ? DataType.INSTANT
                  : DataType.of(name.equals("time") ? Kind.TIME : Kind.TIMESTAMP),
              unit(in),
              null);
      case "inet" -> new ColumnSpec(column, DataType.of(Kind.STRING), name, null);
      case "list", "array" -> {
        expect(in, "<");
        ColumnSpec element = type(column, in, depth + 1);
        expect(in, ">");
        yield new ColumnSpec(column, DataType.listOf(element.type()), element.logical(), null);
      }
      case "map" -> map(column, in, depth);
      case "struct" -> struct(column, in, depth);
      default -> scalar(column, name);
    };
  }

  private static ColumnSpec scalar(String column, String name) {
    LogicalType logical = EnumUtils.getEnumIgnoreCase(LogicalType.class, name);
    Kind kind = PLAIN.get(name);
    if (logical == null && kind == null) {
      throw new IllegalArgumentException(
          "'"
              + name
              + "' is not a type."
              + Nearest.hint(
                  name,
                  Stream.of(
                          PLAIN.keySet().stream(),
                          Arrays.stream(LogicalType.values()).map(LogicalType::tag),
                          Stream.of(
                              "decimal",
                              "vector",
                              "time",
                              "timestamp",
                              "timestamptz",
                              "inet",
                              "list",
                              "map",
                              "struct"))
                      .flatMap(names -> names)
                      .toList()));
    }
    return logical == null
        ? ColumnSpec.of(column, requireNonNull(kind))
        : ColumnSpec.of(column, logical);
  }

  /** What a number in such a column counts. */
  private static @Nullable String unit(Deque<String> in) {
    if (!skip(in, "(")) {
      return null;
    }
    int digits = number(in);
    expect(in, ")");
    if (digits > 9 || digits % 3 != 0) {
      throw new IllegalArgumentException(
          "a time's numbers count seconds (0), milliseconds (3), microseconds (6) or nanoseconds (9)");
    }
    return JsonValues.UNITS.get(digits / 3);
  }

  private static ColumnSpec map(String column, Deque<String> in, int depth) {
    expect(in, "<");
    ColumnSpec key = type(column, in, depth + 1);
    expect(in, ",");
    ColumnSpec value = type(column, in, depth + 1);
    expect(in, ">");
    if (key.type().kind() != Kind.STRING || key.logical() != null || value.logical() != null) {
      throw new IllegalArgumentException(
          "a map's keys are strings, and its values a plain type or a struct, as in map<string, int>");
    }
    return ColumnSpec.of(column, DataType.mapOf(key.type(), value.type()));
  }

  private static ColumnSpec struct(String column, Deque<String> in, int depth) {
    List<ColumnSpec> fields = new ArrayList<>();
    expect(in, "<");
    do {
      String name = next(in);
      var unused = skip(in, ":");
      fields.add(
          type(
              name.length() > 1 && name.startsWith("\"")
                  ? name.substring(1, name.length() - 1).replace("\"\"", "\"")
                  : name,
              in,
              depth + 1));
    } while (skip(in, ","));
    expect(in, ">");
    return ColumnSpec.of(column, DataType.structOf(fields));
  }

  private static int number(Deque<String> in) {
    String token = next(in);
    if (!token.matches("\\d{1,6}")) {
      throw new IllegalArgumentException("'" + token + "' stands where the type needs a number");
    }
    return Integer.parseInt(token);
  }

  private static String next(Deque<String> in) {
    if (in.isEmpty()) {
      throw new IllegalArgumentException(
          "the type is cut short. Inside braces, put quotes around one that has a comma, like 'decimal(10, 2)'");
    }
    return in.remove();
  }

  private static boolean skip(Deque<String> in, String token) {
    return token.equals(in.peek()) && in.poll() != null;
  }

  private static void expect(Deque<String> in, String token) {
    String found = next(in);
    if (!found.equals(token)) {
      throw new IllegalArgumentException(
          "'" + found + "' stands where the type needs '" + token + "'");
    }
  }
}
