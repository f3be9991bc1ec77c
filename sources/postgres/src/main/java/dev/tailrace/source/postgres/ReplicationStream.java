package dev.tailrace.source.postgres;

import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.ChangeStream;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.source.postgres.types.Wire;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyDual;

/**
 * The replication connection: framing, keepalives and acknowledgements. It speaks the protocol
 * itself, so that nothing but {@link #acknowledge} can move the slot.
 */
final class ReplicationStream implements ChangeStream {
  private static final int POLL_BYTES = 256 << 10;
  private static final int XLOG_HEADER_BYTES = 25;
  private static final long STATUS_NANOS = Duration.ofSeconds(1).toNanos();
  private static final long SILENCE_NANOS =
      Duration.ofSeconds(Connections.SILENCE_SECONDS).toNanos();

  private final Connections connections;
  private final Slot slot;
  private final Connection connection;
  private final CopyDual copy;
  private final PgOutput output;
  private long received;
  private long acknowledged;
  private long lastStatus = System.nanoTime();
  private long lastHeard = lastStatus;
  private boolean broken;

  private ReplicationStream(
      Connections connections, Slot slot, Connection connection, CopyDual copy, PgOutput output) {
    this.connections = connections;
    this.slot = slot;
    this.connection = connection;
    this.copy = copy;
    this.output = output;
  }

  static ChangeStream open(
      Connections connections,
      Slot slot,
      Publication publication,
      PostgresPosition from,
      List<Source.Follow> tables,
      Inlet inlet,
      Consumer<PostgresPosition.Transaction> onBegin) {
    Slot.State state =
        slot.awaitFree()
            .orElseThrow(() -> new Fault.Transient("The slot " + slot.name() + " is gone."));

    PgOutput output = new PgOutput(state.end().server(), from, tables, inlet, onBegin);
    Connection connection = null;
    try {
      connection = connections.replication();
      PGConnection session = connection.unwrap(PGConnection.class);
      if ("SQL_ASCII".equals(session.getParameterStatus("server_encoding"))) {
        // Otherwise one bad byte in one table would end the stream for all.
        Sql.execute(connection, "set client_encoding = 'SQL_ASCII'");
      }
      CopyDual copy =
          session
              .getCopyAPI()
              .copyDual(
                  "START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s, \"binary\" '%s', messages 'true')"
                      .formatted(
                          slot.name(),
                          PostgresPosition.print(from.lsn()),
                          Sql.literal(Sql.name(publication.name())),
                          output.binary()));
      // The slot is ours now. Asked to start behind it, the server would skip ahead in silence.
      if (slot.state()
          .filter(
              now ->
                  now.confirmed() <= from.lsn()
                      && now.end().server().equals(state.end().server())
                      && now.end().covers(from))
          .isEmpty()) {
        throw new Fault.Transient(
            "The slot " + slot.name() + " moved while the stream was starting.");
      }
      return new ReplicationStream(connections, slot, connection, copy, output);
    } catch (SQLException | RuntimeException e) {
      if (connection != null) {
        Connections.abort(connection);
      }
      throw e instanceof SQLException sql ? connections.fault(sql) : (RuntimeException) e;
    }
  }

  @Override
  public boolean poll() {
    int bytes = 0;
    try {
      while (bytes < POLL_BYTES) {
        byte[] message = copy.readFromCopy(false);
        if (message == null) {
          break;
        }
        bytes += message.length;
        if (message[0] == 'w') {
          output.decode(message, XLOG_HEADER_BYTES);
        } else {
          onKeepalive(message);
        }
      }
    } catch (SQLException e) {
      Fault fault = connections.fault(e);
      throw lost(
          !"22P05".equals(e.getSQLState())
              ? fault
              : new Fault.Fatal(
                  fault.getMessage()
                      + " The server cannot send its log past this value. Correct the row, and run `tailrace resync FILE --all`.",
                  e));
    }
    long now = System.nanoTime();
    if (bytes > 0 || (now - lastHeard > SILENCE_NANOS && senderIsBusy())) {
      lastHeard = now;
    } else if (!copy.isActive() || now - lastHeard > SILENCE_NANOS) {
      throw lost(
          new Fault.Transient(
              copy.isActive()
                  ? "Postgres has not answered for " + Connections.SILENCE_SECONDS + " seconds."
                  : "Postgres ended the stream."));
    } else {
      output.repeatMark();
    }
    if (now - lastStatus > STATUS_NANOS) {
      sendStatus(acknowledged, bytes == 0);
    }
    return bytes > 0;
  }

  /**
   * While it passes over a huge rewrite, an older server answers nothing. Starting again would
   * never get past it.
   */
  private boolean senderIsBusy() {
    return connections.with(
        session ->
            Sql.one(
                session,
                "select exists (select from pg_stat_activity where pid = ? and state = 'active' and coalesce(wait_event_type, '') not in ('Client', 'Activity'))",
                row -> row.getBoolean(1),
                connection.unwrap(PGConnection.class).getBackendPID()));
  }

  private void onKeepalive(byte[] message) {
    received = Math.max(received, Wire.int64(message, 1));
    if (message[17] != 0) {
      // A server that shuts down waits until all that it sent is flushed; or, given no flush
      // position, until it is received. This answer lets it go, and acknowledges nothing.
      sendStatus(0, false);
    }
    output.reached(Wire.int64(message, 1));
  }

  @Override
  public void keepAlive() {
    lastHeard = System.nanoTime();
    if (lastHeard - lastStatus > STATUS_NANOS) {
      sendStatus(acknowledged, false);
    }
  }

  @Override
  public void settle() {
    // A transaction holds the lock on its own id until other sessions can see it.
    long[] xids = output.takeDescribingTransactions();
    long deadline = System.nanoTime() + SILENCE_NANOS;
    while (xids.length > 0
        && connections.with(
            session ->
                Sql.one(
                    session,
                    "select exists (select from pg_locks where locktype = 'transactionid' and mode = 'ExclusiveLock' and transactionid::text::int8 = any (?))",
                    row -> row.getBoolean(1),
                    xids))) {
      if (System.nanoTime() - deadline > 0) {
        throw new Fault.Transient(
            "A logged transaction is still not visible; it may be waiting for a synchronous standby.");
      }
      slot.state().ifPresent(Slot.State::requireAsynchronous);
      keepAlive();
      LockSupport.parkNanos(Duration.ofMillis(10).toNanos());
    }
  }

  @Override
  public void acknowledge(Position position) {
    acknowledged = Math.max(acknowledged, ((PostgresPosition) position).lsn());
    sendStatus(acknowledged, false);
  }

  private void sendStatus(long flushed, boolean wantsAnswer) {
    lastStatus = System.nanoTime();
    byte[] status =
        ByteBuffer.allocate(34)
            .put((byte) 'r')
            .putLong(Math.max(received, flushed))
            .putLong(flushed)
            .putLong(flushed)
            .putLong(System.currentTimeMillis() * 1000 - Wire.EPOCH_MICROS)
            .put((byte) (wantsAnswer ? 1 : 0))
            .array();
    try {
      copy.writeToCopy(status, 0, status.length);
      copy.flushCopy();
    } catch (SQLException e) {
      throw lost(connections.fault(e));
    }
  }

  private Fault lost(Fault fault) {
    broken = true;
    return fault;
  }

  /**
   * Cuts the connection, since a polite end would first read the rest of a transaction of any size.
   */
  @Override
  public void close() {
    try {
      if (!broken && acknowledged > 0) {
        slot.await(state -> state.confirmed() >= acknowledged);
      }
    } catch (Fault unreachable) {
      // An acknowledgement that is lost is only sent again.
    } finally {
      Connections.abort(connection);
    }
  }
}
