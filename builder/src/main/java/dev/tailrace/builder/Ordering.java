package dev.tailrace.builder;

import java.util.function.IntBinaryOperator;
import java.util.stream.IntStream;
import org.apache.arrow.memory.util.ByteFunctionHelpers;

/**
 * Orders cells as Postgres does under the C collation: text by its bytes, NaN above all numbers,
 * the two zeros as equal, nested values part by part, and null last.
 */
public final class Ordering {
  private Ordering() {}

  /** Compares cells of two columns of one type. Neither may be unchanged. */
  public static int compare(Column left, int i, Column right, int j) {
    if (!left.isPresent(i) || !right.isPresent(j)) {
      if (left.isUnchanged(i) || right.isUnchanged(j)) {
        throw new IllegalArgumentException(
            "an unchanged cell of column \"" + left.spec().name() + "\" has no order");
      }
      return Boolean.compare(right.isPresent(j), left.isPresent(i));
    }
    return switch (left.type().kind()) {
      case BOOLEAN -> Boolean.compare(left.getBoolean(i), right.getBoolean(j));
      case INT16 -> Short.compare(left.getShort(i), right.getShort(j));
      case INT32, DATE -> Integer.compare(left.getInt(i), right.getInt(j));
      case INT64, TIME, TIMESTAMP -> Long.compare(left.getLong(i), right.getLong(j));
      // Adding zero turns -0 into 0.
      case FLOAT32 -> Float.compare(left.getFloat(i) + 0f, right.getFloat(j) + 0f);
      case FLOAT64 -> Double.compare(left.getDouble(i) + 0d, right.getDouble(j) + 0d);
      case DECIMAL ->
          left.getDecimalHigh(i) == right.getDecimalHigh(j)
              ? Long.compareUnsigned(left.getDecimalLow(i), right.getDecimalLow(j))
              : Long.compare(left.getDecimalHigh(i), right.getDecimalHigh(j));
      case STRING, BYTES ->
          ByteFunctionHelpers.compare(
              left.values(),
              left.offset(i),
              left.offset(i + 1),
              right.values(),
              right.offset(j),
              right.offset(j + 1));
      case LIST, MAP, VECTOR -> elements(left, i, right, j);
      case STRUCT -> fields(left, i, right, j);
    };
  }

  private static int elements(Column left, int i, Column right, int j) {
    int leftCount = left.offset(i + 1) - left.offset(i);
    int rightCount = right.offset(j + 1) - right.offset(j);
    int order = 0;
    for (int k = 0; order == 0 && k < Math.min(leftCount, rightCount); k++) {
      order = compare(left.elements(), left.offset(i) + k, right.elements(), right.offset(j) + k);
    }
    return order != 0 ? order : Integer.compare(leftCount, rightCount);
  }

  private static int fields(Column left, int i, Column right, int j) {
    int order = 0;
    for (int k = 0; order == 0 && k < left.children().size(); k++) {
      order = compare(left.children().get(k), i, right.children().get(k), j);
    }
    return order;
  }

  /**
   * The numbers below {@code count} in the comparator's order; equal ones keep theirs. The JDK
   * sorts only boxed ints so.
   */
  public static int[] sorted(int count, IntBinaryOperator comparator) {
    int[] from = IntStream.range(0, count).toArray();
    int[] to = new int[count];
    for (long width = 1; width < count; width *= 2) {
      for (long start = 0; start < count; start += 2 * width) {
        merge(
            from,
            to,
            (int) start,
            (int) Math.min(start + width, count),
            (int) Math.min(start + 2 * width, count),
            comparator);
      }
      int[] merged = to;
      to = from;
      from = merged;
    }
    return from;
  }

  private static void merge(
      int[] from, int[] to, int start, int middle, int end, IntBinaryOperator comparator) {
    // Rows are often in order already.
    if (middle == end || comparator.applyAsInt(from[middle - 1], from[middle]) <= 0) {
      System.arraycopy(from, start, to, start, end - start);
      return;
    }
    for (int at = start, left = start, right = middle; at < end; at++) {
      boolean takesLeft =
          right == end || (left < middle && comparator.applyAsInt(from[left], from[right]) <= 0);
      to[at] = takesLeft ? from[left++] : from[right++];
    }
  }
}
