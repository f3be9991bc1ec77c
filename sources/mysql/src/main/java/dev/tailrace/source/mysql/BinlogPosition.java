package dev.tailrace.source.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.Utf8;
import dev.tailrace.pipeline.contract.Source;
import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.commons.lang3.StringUtils;

/**
 * A point in the binary log, which covers the transactions that start before it.
 *
 * @param server a digest of the server's UUID, or in MariaDB of its id
 * @param name the log's files' name, up to their number
 * @param created when the file was begun, in seconds. A server that was restored begins a file of
 *     the same number anew
 */
record BinlogPosition(long server, String name, int file, long offset, long created)
    implements Position {
  static final long FIRST_OFFSET = 4;
  private static final byte VERSION = 1;
  private static final byte KIND = 'M';
  private static final int SIZE = 30;

  static BinlogPosition of(long server, String fileName, long offset, long created) {
    int dot = fileName.lastIndexOf('.');
    return new BinlogPosition(
        server,
        fileName.substring(0, dot),
        Integer.parseInt(fileName.substring(dot + 1)),
        offset,
        created);
  }

  static BinlogPosition read(byte[] stored) {
    ByteBuffer in = ByteBuffer.wrap(stored);
    if (stored.length < SIZE
        || in.get() != VERSION
        || in.get() != KIND
        || !Utf8.isValid(stored, SIZE, stored.length - SIZE)) {
      throw Source.foreignPosition("MySQL or MariaDB");
    }
    return new BinlogPosition(
        in.getLong(),
        new String(stored, SIZE, stored.length - SIZE, UTF_8),
        in.getInt(),
        in.getLong(),
        in.getLong());
  }

  @Override
  public byte[] bytes() {
    byte[] text = name.getBytes(UTF_8);
    return ByteBuffer.allocate(SIZE + text.length)
        .put(VERSION)
        .put(KIND)
        .putLong(server)
        .putInt(file)
        .putLong(offset)
        .putLong(created)
        .put(text)
        .array();
  }

  String fileName() {
    return name + "." + StringUtils.leftPad(Integer.toString(file), 6, '0');
  }

  /** Another point in the same file. */
  BinlogPosition at(long other) {
    return new BinlogPosition(server, name, file, other, created);
  }

  @Override
  public boolean covers(Position other) {
    return other instanceof BinlogPosition that
        && server == that.server
        && (file != that.file ? file > that.file : offset >= that.offset);
  }

  @Override
  public Position meet(Position other) {
    return covers(other) ? other : this;
  }

  @Override
  public String label() {
    return StringUtils.leftPad(Integer.toString(file), 10, '0')
        + ":"
        + StringUtils.leftPad(Long.toString(offset), 13, '0');
  }

  @Override
  public Map<String, Object> details() {
    return Map.of("file", fileName(), "pos", offset);
  }

  @Override
  public String toString() {
    return fileName() + ":" + offset;
  }
}
