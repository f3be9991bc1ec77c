package dev.tailrace.pipeline.contract;

import dev.tailrace.builder.TableSchema;
import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one sink's rules make of a table whose sinks differ in that. Without a schema, the sink gets
 * nothing of it.
 *
 * @param held why the table waits to be accepted there, from "it" on
 * @param unfit why those rules do not fit it, and the fix
 */
public record Variant(
    @Nullable TableSchema schema,
    @Nullable Mapping mapping,
    List<Fallback> fallbacks,
    @Nullable String held,
    @Nullable String unfit)
    implements Serializable {
  public static Variant of(Shape shape) {
    return new Variant(shape.schema(), shape.mapping(), shape.fallbacks(), null, null);
  }

  public static Variant held(String why) {
    return new Variant(null, null, List.of(), why, null);
  }

  public static Variant unfit(String why) {
    return new Variant(null, null, List.of(), null, why);
  }

  /** Why the sink gets nothing, for one with no schema. */
  public String obstacle() {
    return unfit != null ? unfit : "it is held, because " + held;
  }
}
