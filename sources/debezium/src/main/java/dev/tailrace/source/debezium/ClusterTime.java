package dev.tailrace.source.debezium;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Source;
import java.nio.ByteBuffer;
import java.util.HexFormat;

/**
 * A point in the oplog, which covers the operations up to its time.
 *
 * @param cluster a digest of the replica set's name
 * @param time seconds above a counter of 32 bits
 */
record ClusterTime(int cluster, long time) implements Position {
  private static final byte VERSION = 1;
  private static final byte KIND = 'O';
  private static final int SIZE = 14;

  static ClusterTime read(byte[] stored) {
    ByteBuffer in = ByteBuffer.wrap(stored);
    if (stored.length != SIZE || in.get() != VERSION || in.get() != KIND) {
      throw Source.foreignPosition("MongoDB");
    }
    return new ClusterTime(in.getInt(), in.getLong());
  }

  ClusterTime at(long other) {
    return new ClusterTime(cluster, other);
  }

  @Override
  public byte[] bytes() {
    return ByteBuffer.allocate(SIZE).put(VERSION).put(KIND).putInt(cluster).putLong(time).array();
  }

  @Override
  public boolean covers(Position other) {
    return other instanceof ClusterTime that
        && cluster == that.cluster
        && Long.compareUnsigned(time, that.time) >= 0;
  }

  @Override
  public Position meet(Position other) {
    return covers(other) ? other : this;
  }

  @Override
  public String label() {
    return HexFormat.of().toHexDigits(time);
  }

  @Override
  public String toString() {
    return (time >>> 32) + "." + Integer.toUnsignedString((int) time);
  }
}
