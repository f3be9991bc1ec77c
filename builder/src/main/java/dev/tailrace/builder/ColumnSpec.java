package dev.tailrace.builder;

import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A column's name and type.
 *
 * @param logical what the values, or a list's elements, mean beyond their physical type: the tag of
 *     a {@link LogicalType}, or any other name, which is only carried along
 */
public record ColumnSpec(
    String name, DataType type, @Nullable String logical, @Nullable NativeType nativeType)
    implements Serializable {
  public static ColumnSpec of(String name, DataType type) {
    return new ColumnSpec(name, type, null, null);
  }

  public static ColumnSpec of(String name, Kind kind) {
    return of(name, DataType.of(kind));
  }

  public static ColumnSpec of(String name, LogicalType logical) {
    return new ColumnSpec(name, DataType.of(logical.kind()), logical.tag(), null);
  }

  /** The logical type of a column that tells of a row's last change, and is no part of the row. */
  public static final String METADATA = "metadata";

  public ColumnSpec named(String other) {
    return new ColumnSpec(other, type, logical, nativeType);
  }

  public ColumnSpec withoutLogical() {
    return new ColumnSpec(name, type, null, nativeType);
  }

  public boolean holdsMetadata() {
    return METADATA.equals(logical);
  }

  /** Whether it is of this kind, or has a part that is. */
  public boolean has(Kind kind) {
    return type.kind() == kind || children().stream().anyMatch(child -> child.has(kind));
  }

  /** The columns nested in this one: a struct's fields, or the one that holds all elements. */
  public List<ColumnSpec> children() {
    DataType element = type.element();
    return element == null
        ? Objects.requireNonNullElse(type.fields(), List.of())
        : List.of(
            new ColumnSpec(
                type.kind() == Kind.MAP ? "entries" : "element", element, logical, null));
  }
}
