package dev.tailrace.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.TableId;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * The log's account of a table, which comes before its first change and again after any change to
 * it.
 */
record RelationMessage(int oid, TableId id, char identity, List<Attribute> attributes) {
  /** The log has no column numbers. */
  record Attribute(boolean identifies, String name, long type, int modifier) {}

  /** Reads from just after the message's type. */
  static RelationMessage read(ByteBuffer message) {
    try {
      RelationMessage relation = parse(message);
      PgOutput.require(!message.hasRemaining());
      return relation;
    } catch (BufferUnderflowException e) {
      throw PgOutput.damaged();
    }
  }

  private static RelationMessage parse(ByteBuffer message) {
    int oid = message.getInt();
    TableId id = new TableId(string(message), string(message));
    char identity = (char) message.get();
    List<Attribute> attributes = new ArrayList<>();
    for (int count = message.getChar(); count > 0; count--) {
      attributes.add(
          new Attribute(
              (message.get() & 1) != 0,
              string(message),
              Integer.toUnsignedLong(message.getInt()),
              message.getInt()));
    }
    return new RelationMessage(oid, id, identity, attributes);
  }

  private static String string(ByteBuffer message) {
    int start = message.position();
    int length = 0;
    while (message.get() != 0) {
      length++;
    }
    return new String(message.array(), message.arrayOffset() + start, length, UTF_8);
  }

  List<String> names() {
    return attributes.stream().map(Attribute::name).toList();
  }
}
