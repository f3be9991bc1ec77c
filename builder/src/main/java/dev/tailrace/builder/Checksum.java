package dev.tailrace.builder;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.CRC32C;
import org.apache.arrow.memory.ArrowBuf;
import org.jspecify.annotations.Nullable;

/** CRC32C over a batch's dimensions, then each buffer's length and used bytes, then its changes. */
final class Checksum {
  private final CRC32C crc = new CRC32C();
  private final ByteBuffer number = ByteBuffer.allocate(Long.BYTES);

  private Checksum() {}

  static int of(int rows, List<Column> columns, List<Column> before, @Nullable Changes changes) {
    Checksum sum = new Checksum();
    sum.add(rows);
    sum.add(columns.size());
    sum.add(before.size());
    for (List<Column> side : List.of(columns, before)) {
      for (Column column : side) {
        sum.add(column.hasUnchanged() ? 1 : 0);
        column.forEachBuffer(sum::add);
      }
    }
    if (changes != null) {
      sum.add(changes);
    }
    return (int) sum.crc.getValue();
  }

  private void add(long value) {
    crc.update(number.putLong(0, value).array());
  }

  private void add(ArrowBuf buffer, long used) {
    add(used);
    if (used > 0) {
      crc.update(buffer.nioBuffer(0, (int) used));
    }
  }

  private void add(Changes changes) {
    for (int run = 0; run < changes.runs(); run++) {
      add(changes.ends[run]);
      crc.update(changes.operations[run].name().charAt(0));
      add(changes.ordinals[run]);
      add(changes.commits[run].timeMicros());
      crc.update(changes.commits[run].position().bytes());
    }
    crc.update(changes.withBefore.toByteArray());
  }
}
