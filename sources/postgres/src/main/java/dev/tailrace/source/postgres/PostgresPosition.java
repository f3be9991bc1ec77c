package dev.tailrace.source.postgres;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Source;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.Map;
import org.postgresql.replication.LogSequenceNumber;

/**
 * A point in the write-ahead log, which covers the transactions whose commit records start before
 * it.
 *
 * @param witness the transaction by which a restored server is known: the last that a stream saw
 *     before this point, or for a snapshot, one that commits between this point and the witness's
 *     {@code lsn}
 */
record PostgresPosition(Server server, long lsn, Transaction witness) implements Position {
  private static final byte VERSION = 1;
  private static final int SIZE = 45;

  record Server(long systemId, int database, int timeline) {
    boolean sameDatabase(Server other) {
      return systemId == other.systemId && database == other.database;
    }
  }

  /** A commit record's start, its transaction id, and its time in microseconds since 2000. */
  record Transaction(long lsn, int xid, long time) {
    static final Transaction UNKNOWN = new Transaction(0, 0, 0);
  }

  static PostgresPosition read(byte[] stored) {
    ByteBuffer in = ByteBuffer.wrap(stored);
    if (stored.length != SIZE || in.get() != VERSION) {
      throw Source.foreignPosition("Postgres");
    }
    return new PostgresPosition(
        new Server(in.getLong(), in.getInt(), in.getInt()),
        in.getLong(),
        new Transaction(in.getLong(), in.getInt(), in.getLong()));
  }

  @Override
  public byte[] bytes() {
    return ByteBuffer.allocate(SIZE)
        .put(VERSION)
        .putLong(server.systemId)
        .putInt(server.database)
        .putInt(server.timeline)
        .putLong(lsn)
        .putLong(witness.lsn)
        .putInt(witness.xid)
        .putLong(witness.time)
        .array();
  }

  @Override
  public boolean covers(Position other) {
    return other instanceof PostgresPosition that
        && server.sameDatabase(that.server)
        && lsn >= that.lsn;
  }

  @Override
  public Position meet(Position other) {
    return covers(other) ? other : this;
  }

  /** An LSN with both halves padded, which Postgres still reads as one. */
  @Override
  public String label() {
    return HexFormat.of().withUpperCase().toHexDigits((int) (lsn >>> 32))
        + "/"
        + HexFormat.of().withUpperCase().toHexDigits((int) lsn);
  }

  @Override
  public Map<String, Object> details() {
    return witness.lsn >= lsn
        ? Map.of("lsn", lsn)
        : Map.of("lsn", witness.lsn, "txId", Integer.toUnsignedLong(witness.xid));
  }

  /** Another point in the same log. */
  PostgresPosition at(long other) {
    return new PostgresPosition(server, other, Transaction.UNKNOWN);
  }

  static long parse(String lsn) {
    return LogSequenceNumber.valueOf(lsn).asLong();
  }

  static String print(long lsn) {
    return LogSequenceNumber.valueOf(lsn).asString();
  }

  @Override
  public String toString() {
    return print(lsn);
  }
}
