package dev.tailrace.pipeline.config;

import static java.util.Objects.requireNonNullElse;

import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The entries of {@code partition_by} and {@code sort_by}, as people type them. Mistakes are an
 * {@link IllegalArgumentException} with the fix.
 */
public final class Terms {
  private static final String NAME = "(\"(?:[^\"]|\"\")++\"|[^\"(),]+?)";
  private static final Pattern TERM =
      Pattern.compile("(?:\"[^\"]*+\"|\\((?:\"[^\"]*+\"|[^\")])*+\\)?|[^,\"(]|\")++");
  private static final Pattern COLUMN = Pattern.compile(NAME);
  private static final Pattern UNARY =
      Pattern.compile("(?i)(identity|year|month|day|hour)s?\\s*\\(\\s*" + NAME + "\\s*\\)");
  private static final Pattern SIZED =
      Pattern.compile(
          "(?i)(bucket|truncate)\\s*\\(\\s*(?:([1-9]\\d{0,8})\\s*,\\s*"
              + NAME
              + "|"
              + NAME
              + "\\s*,\\s*([1-9]\\d{0,8}))\\s*\\)");
  private static final Pattern ORDER =
      Pattern.compile("(?i)" + NAME + "(?:\\s+(asc|desc))?(?:\\s+nulls\\s+(first|last))?");

  /** The transform is as Iceberg spells it, such as {@code day} or {@code bucket[16]} */
  public record Partition(String column, String transform) {}

  public record Order(String column, boolean descending, boolean nullsFirst) {}

  private Terms() {}

  public static List<Partition> partitions(List<String> typed) {
    return split(typed).map(Terms::partition).distinct().toList();
  }

  public static List<Order> orders(List<String> typed) {
    return split(typed).map(Terms::order).toList();
  }

  /** YAML cuts {@code [bucket(16, id)]} at its comma, and leaves {@code a, b} whole. */
  private static Stream<String> split(List<String> typed) {
    return TERM.matcher(String.join(",", typed))
        .results()
        .map(term -> term.group().strip())
        .filter(term -> !term.isEmpty());
  }

  private static Partition partition(String term) {
    Matcher unary = UNARY.matcher(term);
    Matcher sized = SIZED.matcher(term);
    if (unary.matches()) {
      return new Partition(name(unary.group(2)), unary.group(1).toLowerCase(Locale.ROOT));
    }
    if (sized.matches()) {
      return new Partition(
          name(requireNonNullElse(sized.group(3), sized.group(4))),
          sized.group(1).toLowerCase(Locale.ROOT)
              + "["
              + requireNonNullElse(sized.group(2), sized.group(5))
              + "]");
    }
    if (!COLUMN.matcher(term).matches()) {
      throw new IllegalArgumentException(
          "partition_by cannot take '"
              + term
              + "'. Write a column, or year(column), month(column), day(column), hour(column), bucket(16, column) or truncate(4, column)");
    }
    return new Partition(name(term), "identity");
  }

  private static Order order(String term) {
    Matcher order = ORDER.matcher(term);
    if (!order.matches()) {
      throw new IllegalArgumentException(
          "sort_by cannot take '"
              + term
              + "'. Write a column, perhaps with 'desc' and 'nulls first' or 'nulls last'");
    }
    boolean descending = "desc".equalsIgnoreCase(order.group(2));
    return new Order(
        name(order.group(1)),
        descending,
        order.group(3) == null ? !descending : order.group(3).equalsIgnoreCase("first"));
  }

  private static String name(String typed) {
    return typed.startsWith("\"")
        ? typed.substring(1, typed.length() - 1).replace("\"\"", "\"")
        : typed.strip();
  }
}
