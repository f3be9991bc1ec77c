package dev.tailrace.source.postgres;

import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.source.postgres.types.Decoder;
import dev.tailrace.source.postgres.types.UnfitValueException;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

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
      throw unfit(tuple, column, e);
    }
  }

  private Fault unfit(Tuple tuple, int column, UnfitValueException value) {
    String name = shape.input().column(column).name();
    List<Integer> key = shape.input().key();
    String row =
        key.isEmpty()
            ? "a row"
            : "the row with "
                + key.stream()
                    .map(index -> shape.input().column(index).name() + "=" + print(tuple, index))
                    .collect(joining(", "));
    String asText =
        value.fitsAsText()
            ? " Or add this to the config, and restart: tables: {%s: {columns: {%s: {as: text}}}}"
                .formatted(Json.write(shape.table().toString()), Json.write(name))
            : "";
    return new Fault.Unfit(
        "column %s of %s holds %s. Correct the value, and run `tailrace resync`.%s"
            .formatted(
                Sql.name(name),
                row,
                shape.shows(column) ? value.getMessage() : "a value that its type cannot carry",
                asText));
  }

  private String print(Tuple tuple, int column) {
    if (!shape.shows(column)) {
      return "(hidden)";
    }
    ColumnSpec spec = shape.input().column(column);
    try (BufferAllocator allocator = new RootAllocator();
        Builder cell =
            Builder.unbounded(
                shape.table(), Part.STREAM, new TableSchema(List.of(spec), List.of()), allocator)) {
      decoders[column].decode(tuple.wire, tuple.starts[column], tuple.lengths[column], cell);
      cell.endRow();
      try (Batch batch = cell.take()) {
        return String.valueOf(Printer.text(batch.column(0), 0));
      }
    } catch (UnfitValueException e) {
      return "(" + e.getMessage() + ")";
    }
  }
}
