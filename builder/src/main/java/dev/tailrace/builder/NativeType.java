package dev.tailrace.builder;

import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A column's type in the source's own terms, so that a sink of the same engine can restore it.
 *
 * @param base the spelling with every alias, such as a domain, resolved; null if there is none
 * @param labels in order, if the values or their elements are an enum's
 * @param structure a digest of what it is made of, if another database's type of this name may be
 *     made otherwise
 */
public record NativeType(
    String engine,
    String spelling,
    @Nullable String base,
    @Nullable List<String> labels,
    @Nullable String structure)
    implements Serializable {
  public static final String POSTGRES = "postgres";
  public static final String MYSQL = "mysql";

  /** One of Postgres's. */
  public NativeType(String spelling, @Nullable String base, @Nullable List<String> labels) {
    this(POSTGRES, spelling, base, labels, null);
  }

  public static NativeType of(String spelling) {
    return new NativeType(spelling, null, null);
  }

  /** The type without the aliases, and so without their constraints. */
  public NativeType resolved() {
    return base == null ? this : new NativeType(engine, base, null, labels, structure);
  }
}
