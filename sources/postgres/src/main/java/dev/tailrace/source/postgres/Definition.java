package dev.tailrace.source.postgres;

import dev.tailrace.builder.DataType;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.source.postgres.types.BinaryDecoders;
import dev.tailrace.source.postgres.types.Codec;
import dev.tailrace.source.postgres.types.Decoder;
import dev.tailrace.source.postgres.types.TextDecoders;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The source's part of a shape: how to decode the table, and all that can change its rows unlogged.
 *
 * @param identity {@code relreplident}
 * @param rawText whether the database is SQL_ASCII, so that its text may be any bytes
 * @param leaves the OIDs of the tables that store its rows: its own, or its partitions'
 * @param publication changes if the table leaves the publication, even for a moment
 * @param marks a digest of the key's constraint, the partitions and the types' labels
 */
record Definition(
    int version,
    long oid,
    char identity,
    boolean rawText,
    List<Attribute> attributes,
    List<Long> leaves,
    String publication,
    String marks) {
  static final int VERSION = 1;

  /**
   * One column.
   *
   * @param xmin of its catalog row, which every change to the column renews
   * @param delimiter an array's, or null for a column that is no array
   */
  record Attribute(
      int number, long type, int modifier, long xmin, Codec codec, @Nullable Character delimiter) {}

  static Definition of(Shape shape) {
    return Json.read(shape.definition(), VERSION, Definition.class);
  }

  boolean readsBinary(int column) {
    return !rawText && attributes.get(column).codec() != Codec.PRINTED;
  }

  /** A new decoder for a column's binary or text form. */
  Decoder decoder(int column, DataType type, boolean binary) {
    Attribute attribute = attributes.get(column);
    if (binary) {
      return BinaryDecoders.of(attribute.codec(), type, attribute.delimiter() != null);
    }
    Decoder text = TextDecoders.of(attribute.codec(), type, attribute.delimiter());
    return rawText ? TextDecoders.checkingUtf8(text) : text;
  }
}
