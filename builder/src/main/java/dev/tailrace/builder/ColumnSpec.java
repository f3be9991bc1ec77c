package dev.tailrace.builder;

import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * A column's name and type.
 *
 * @param logical what the values mean beyond their physical type, such as {@code uuid}
 * @param nativeType the source's own spelling, so that a sink of the same engine can restore it
 */
public record ColumnSpec(
    String name, DataType type, @Nullable String logical, @Nullable String nativeType)
    implements Serializable {
  public static final String LOGICAL = "tailrace.logical";
  public static final String NATIVE = "tailrace.native";

  public static ColumnSpec of(String name, DataType type) {
    return new ColumnSpec(name, type, null, null);
  }

  public static ColumnSpec of(String name, Kind kind) {
    return of(name, DataType.of(kind));
  }

  public Field toArrow() {
    Map<String, String> metadata = new HashMap<>();
    if (logical != null) {
      metadata.put(LOGICAL, logical);
    }
    if (nativeType != null) {
      metadata.put(NATIVE, nativeType);
    }
    return type.toArrow(name, metadata);
  }
}
