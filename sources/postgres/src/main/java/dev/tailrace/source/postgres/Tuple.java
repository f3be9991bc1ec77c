package dev.tailrace.source.postgres;

import dev.tailrace.pgwire.Wire;
import dev.tailrace.pipeline.contract.Fault;
import java.util.Objects;

/** Where each cell of one row lies in a wire buffer. It is used again for every row. */
final class Tuple {
  static final int NULL = -1;
  static final int UNCHANGED = -2;

  final int[] starts;

  /** A value's length, or one of the two marks. */
  final int[] lengths;

  byte[] wire = new byte[0];

  Tuple(int columns) {
    starts = new int[columns];
    lengths = new int[columns];
  }

  /** Points at a row of binary COPY: a count, then each cell's length and bytes. */
  void readCopy(byte[] message, int at) {
    int next = begin(message, at);
    for (int i = 0; i < starts.length; i++) {
      lengths[i] = Math.max(Wire.int32(message, next), NULL);
      starts[i] = next + 4;
      next = starts[i] + Math.max(lengths[i], 0);
    }
    if (next != message.length) {
      throw malformed();
    }
  }

  /**
   * Points at pgoutput's TupleData, and returns where it ends.
   *
   * @param form {@code b} or {@code t}, as the stream was asked for
   */
  int readLogged(byte[] message, int at, byte form) {
    int next = begin(message, at);
    for (int i = 0; i < starts.length; i++) {
      byte kind = message[next++];
      if (kind == form) {
        lengths[i] = Wire.int32(message, next);
        starts[i] = next + 4;
        Objects.checkFromIndexSize(starts[i], lengths[i], message.length);
        next = starts[i] + lengths[i];
      } else if (kind == 'n' || kind == 'u') {
        lengths[i] = kind == 'n' ? NULL : UNCHANGED;
      } else {
        throw malformed();
      }
    }
    return next;
  }

  /** Fills unchanged cells from the old row of the same message, where that has them. */
  void fillFrom(Tuple old) {
    for (int i = 0; i < starts.length; i++) {
      if (lengths[i] == UNCHANGED && old.lengths[i] >= 0) {
        starts[i] = old.starts[i];
        lengths[i] = old.lengths[i];
      }
    }
  }

  private int begin(byte[] message, int at) {
    wire = message;
    if (Wire.int16(message, at) != starts.length) {
      throw malformed();
    }
    return at + 2;
  }

  private static Fault malformed() {
    return new Fault.Stale("the server sent a row that does not have the table's columns");
  }
}
