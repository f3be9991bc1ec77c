package dev.tailrace.pgwire.types;

import dev.tailrace.pgwire.TypeStructure;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A row of {@code pg_type}.
 *
 * @param name the type's name if it is built in or comes from an extension, else empty
 * @param kind {@code typtype}
 * @param base what a domain is built on
 * @param element what a true array holds, else 0
 * @param parts a composite's attributes, which change how stored values print
 * @param baseSpelling that of a domain's base, with its modifier
 * @param labels an enum's, in order
 * @param structure see {@link TypeStructure}
 * @param labelMarks the {@code xmin} of each label or attribute, which any change renews
 */
public record PgType(
    long oid,
    String name,
    char kind,
    long base,
    int modifier,
    long element,
    char delimiter,
    String parts,
    String baseSpelling,
    List<String> labels,
    @Nullable String structure,
    List<Long> labelMarks) {
  /** Stands for a type that the log has and the catalog no longer does. */
  public static PgType dropped(long oid) {
    return new PgType(oid, "", 'b', 0, -1, 0, ',', "", "", List.of(), null, List.of());
  }
}
