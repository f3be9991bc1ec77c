package dev.tailrace.pgwire;

/**
 * What a composite or range type is made of. Two databases read a value's text alike if this is
 * equal in both.
 */
public final class TypeStructure {
  /** The rows of {@code pg_type t} that a type is built from, as a lateral subquery. */
  public static final String PARTS =
      """
      lateral (
        values (t.typbasetype), (t.typelem)
        union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
        union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)) parts(part)""";

  private TypeStructure() {}

  /**
   * An expression for a digest, given one for the type's OID. It is null for a type with no such
   * part of a user's.
   */
  public static String sql(String oid) {
    return """
        (with recursive made(oid) as (select %s union select part from made join pg_type t using (oid), %s where part <> 0)
         select case when bool_or(typtype in ('c', 'r') and typnamespace <> 'pg_catalog'::regnamespace) then
                  md5(string_agg(line, ';' order by line collate "C")) end
         from made join pg_type t using (oid), concat_ws(' ', format_type(t.oid, null), format_type(t.typbasetype, t.typtypmod),
           (select array_agg(attname || ' ' || format_type(atttypid, atttypmod) order by attnum) from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped),
           (select format_type(rngsubtype, null) from pg_range where rngtypid = t.oid)) line)"""
        .formatted(oid, PARTS);
  }

  /** An expression for whether a type has {@code money} at any depth, given one for its OID. */
  public static String hasMoney(String oid) {
    return """
        (with recursive made(oid) as (select %s union select part from made join pg_type t using (oid), %s where part <> 0)
         select bool_or(oid = 'money'::regtype) from made)"""
        .formatted(oid, PARTS);
  }
}
