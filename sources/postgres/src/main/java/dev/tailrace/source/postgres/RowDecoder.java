package dev.tailrace.source.postgres;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pgwire.Tuple;
import dev.tailrace.pgwire.types.Decoder;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.UnfitValueException;
import java.util.Arrays;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** Decodes one table's tuples into a writer, with one decoder chosen for each column. */
final class RowDecoder {
  private static final Decoder SKIP = (wire, at, length, out) -> out.writeNull();

  private final Shape shape;
  private final Decoder[] decoders;
  private final boolean[] identifying;

  RowDecoder(Shape shape, Definition definition, IntPredicate binary) {
    TableSchema schema = shape.input();
    this.shape = shape;
    this.decoders =
        IntStream.range(0, schema.size())
            .mapToObj(
                i ->
                    shape.reads(i)
                        ? definition.decoder(i, schema.column(i).type(), binary.test(i))
                        : SKIP)
            .toArray(Decoder[]::new);
    this.identifying = new boolean[schema.size()];
    Arrays.stream(schema.identity()).forEach(column -> identifying[column] = true);
  }

  /**
   * Writes the cells, and leaves the row open. Throws a {@link Fault} for one that cannot be
   * carried.
   */
  void write(Tuple tuple, RowWriter out) {
    int column = 0;
    try {
      for (; column < decoders.length; column++) {
        int length = tuple.lengths[column];
        if (length >= 0) {
          decoders[column].decode(tuple.wire, tuple.starts[column], length, out);
        } else if (length == Tuple.NULL || decoders[column] == SKIP) {
          out.writeNull();
        } else if (identifying[column]) {
          throw new Fault.Stale("the log left out a part of a row's key");
        } else {
          out.writeUnchanged();
        }
      }
    } catch (UnfitValueException e) {
      throw e.in(
          shape,
          column,
          (cell, index) ->
              decoders[index].decode(tuple.wire, tuple.starts[index], tuple.lengths[index], cell));
    }
  }
}
