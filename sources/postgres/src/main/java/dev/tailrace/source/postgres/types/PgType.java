package dev.tailrace.source.postgres.types;

/**
 * A row of {@code pg_type}.
 *
 * @param name the type's name if it is built in or comes from an extension, else empty
 * @param kind {@code typtype}
 * @param base what a domain is built on
 * @param element what a true array holds, else 0
 * @param parts an enum's labels or a composite's attributes, which change how stored values print
 */
public record PgType(
    long oid,
    String name,
    char kind,
    long base,
    int modifier,
    long element,
    char delimiter,
    String parts) {}
