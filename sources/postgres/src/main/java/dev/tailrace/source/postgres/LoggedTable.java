package dev.tailrace.source.postgres;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Shape;
import org.jspecify.annotations.Nullable;

/** One followed table in the stream: checks the log's account of it, and decodes its changes. */
final class LoggedTable {
  final TableId id;
  final Shape shape;

  /** Transactions that commit before this are passed over. */
  final long fromLsn;

  private final TableSchema schema;
  private final Definition definition;
  private final RowDecoder decoder;
  private final byte form;
  private final Tuple old;
  private final Tuple row;
  private final RowWriter out;
  private @Nullable String mismatch = "the log did not describe the table";

  LoggedTable(Shape shape, long fromLsn, boolean binary, Inlet inlet) {
    this.id = shape.table();
    this.shape = shape;
    this.fromLsn = fromLsn;
    this.schema = shape.input();
    this.definition = Definition.of(shape);
    this.decoder = new RowDecoder(shape, definition, column -> binary);
    this.form = (byte) (binary ? 'b' : 't');
    this.old = new Tuple(schema.size());
    this.row = new Tuple(schema.size());
    this.out = inlet.writer(id, Part.STREAM, schema);
  }

  /** How the log's latest account of the table differs from its shape, or null if it does not. */
  @Nullable String mismatch() {
    return mismatch;
  }

  void describe(RelationMessage message) {
    boolean sameIdentity = message.identity() == definition.identity();
    boolean same = message.attributes().size() == schema.size();
    for (int i = 0; same && i < schema.size(); i++) {
      RelationMessage.Attribute logged = message.attributes().get(i);
      Definition.Attribute attribute = definition.attributes().get(i);
      sameIdentity &=
          logged.identifies() == (definition.identity() == 'f' || schema.key().contains(i));
      same =
          logged.name().equals(schema.column(i).name())
              && logged.type() == attribute.type()
              && logged.modifier() == attribute.modifier();
    }
    mismatch =
        !same
            ? "the log has it with other columns"
            : !sameIdentity ? "the log has it with another key" : null;
  }

  /** A partition that came and went between two looks at the catalog shows only here. */
  void describePartition(long oid) {
    if (!definition.leaves().contains(definition.oid()) && !definition.leaves().contains(oid)) {
      mismatch = "the log has rows of a partition that it did not have";
    }
  }

  /** Reads an Insert, Update or Delete message, from just after its OID. */
  void change(Operation operation, byte[] message, int at, Commit commit, long ordinal) {
    boolean hasOld = message[at] != 'N';
    int next = hasOld ? old.readLogged(message, at + 1, form) : at;
    if (operation == Operation.DELETE) {
      decoder.write(old, out);
    } else {
      row.readLogged(message, next + 1, form);
      if (hasOld) {
        row.fillFrom(old);
        out.beginBefore();
        decoder.write(old, out);
        out.endBefore();
      }
      decoder.write(row, out);
    }
    out.endRow(operation, commit, ordinal);
  }
}
