package dev.tailrace.pgwire;

import java.io.IOException;
import java.net.Socket;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.SSLSocket;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.PGStream;
import org.postgresql.core.VisibleBufferedInputStream;

/**
 * Reads the data of a COPY or of a replication stream from under the driver, which would allocate
 * each message whole, whatever its length. Every other message is left to the driver.
 */
public final class CopyReader {
  private static final int PIECE_BYTES = 1 << 20;
  private static final int READ_BYTES = 128 << 10;
  private static final long GATHER_NANOS = 500_000;
  // While a backlog flows, at this many bytes in a microsecond or more, it waits for a larger
  // piece.
  private static final int BACKLOG_RATE = 8;
  private static final long BACKLOG_BYTES = 512 << 10;
  private static final long BACKLOG_NANOS = 8_000_000;

  // A few of the loopback's 64 kB packets. With room for just one, each lost one is a long wait.
  private static final int LOCAL_WINDOW_BYTES = 256 << 10;
  private static final int KEPT_BYTES = 1 << 20;
  private static final int LARGE_BYTES = 16 << 20;
  // A large row is in memory several times on its way, and all ranges share the process's heap.
  private static final Semaphore LARGE_ROW = new Semaphore(1, true);

  /** Reads a message that is longer than {@link RowTrimmer#MOST_BYTES} to its end, or throws. */
  @FunctionalInterface
  public interface Oversized {
    byte[] read(RowTrimmer message) throws IOException;
  }

  /** Takes a message, which is the start of a buffer that the next one overwrites. */
  @FunctionalInterface
  public interface Messages {
    void accept(byte[] buffer, int length);
  }

  private final CopyOut copy;
  private final PGStream stream;
  private final VisibleBufferedInputStream in;
  // An encrypted stream does not tell how much has arrived.
  private final boolean gathers;
  private final Oversized oversized;
  private final Runnable meanwhile;
  private byte[] buffer = new byte[0];
  // Asking the driver takes a lock, and only its own reads change the answer.
  private boolean active = true;
  private boolean flowing;
  private long gatheredAt = System.nanoTime();
  private long gathered;

  /** While a long message arrives, {@code meanwhile} is run now and then. */
  public CopyReader(Connection connection, CopyOut copy, Oversized oversized, Runnable meanwhile)
      throws SQLException {
    this.copy = copy;
    this.oversized = oversized;
    this.meanwhile = meanwhile;
    try {
      // The stream's methods are public, but the driver has no getter for it, and no setting for
      // its 8 kB buffer.
      this.stream =
          (PGStream)
              FieldUtils.readField(
                  connection.unwrap(BaseConnection.class).getQueryExecutor(), "pgStream", true);
      this.in = (VisibleBufferedInputStream) FieldUtils.readField(stream, "pgInput", true);
      this.gathers = !(stream.getSocket() instanceof SSLSocket) && !stream.isGssEncrypted();
      if (in.getBuffer().length < READ_BYTES) {
        FieldUtils.writeField(in, "buffer", Arrays.copyOf(in.getBuffer(), READ_BYTES), true);
      }
    } catch (IllegalAccessException | IllegalArgumentException e) {
      throw new LinkageError("this is not the pgjdbc that Tailrace was built with", e);
    }
  }

  /**
   * Runs a COPY to the client, and hands over each of its messages. Of all that run, only one at a
   * time has a large message. The connection is of no further use if this throws.
   */
  public static void copyOut(
      Connection connection, String sql, Oversized oversized, Messages messages)
      throws SQLException {
    CopyOut copy = connection.unwrap(PGConnection.class).getCopyAPI().copyOut(sql);
    CopyReader reader = new CopyReader(connection, copy, oversized, () -> {});
    try {
      while (reader.active) {
        int length = reader.dataLength();
        boolean alone = length > LARGE_BYTES && awaitTurn();
        try {
          reader.handOver(length, true, messages);
        } finally {
          if (alone) {
            LARGE_ROW.release();
          }
        }
      }
    } catch (IOException e) {
      throw lost(e);
    }
  }

  /**
   * Returns the message's length, or 0 if the driver found no data. A method of its own, so that no
   * frame holds a large message while the next is read.
   */
  private int handOver(int length, boolean wait, Messages messages)
      throws IOException, SQLException {
    if (length < 0 || length > RowTrimmer.MOST_BYTES) {
      byte[] message =
          length < 0
              ? copy.readFromCopy(wait)
              : oversized.read(new RowTrimmer(this::receive, length));
      active = copy.isActive();
      if (message == null) {
        return 0;
      }
      messages.accept(message, message.length);
      return message.length;
    }
    if (length > buffer.length && length <= KEPT_BYTES) {
      buffer = new byte[Math.min(2 * length, KEPT_BYTES)];
    }
    byte[] message = length > buffer.length ? new byte[length] : buffer;
    receive(message, 0, length);
    messages.accept(message, length);
    return length;
  }

  /** Hands over the next message and returns its length, or 0 if none has begun to arrive. */
  public int poll(Messages messages) throws SQLException {
    try {
      if (!active) {
        return handOver(-1, false, messages);
      }
      // Waking for each small message would cost this side and the server more than the wait.
      if (gathers && flowing && in.available() == 0) {
        gather();
      }
      flowing = stream.hasMessagePending();
      if (!flowing) {
        return 0;
      }
      if (stream.peekChar() == 'N') {
        skipNotice();
        return 0;
      }
      int length = handOver(dataLength(), false, messages);
      gathered += length;
      return length;
    } catch (IOException e) {
      throw lost(e);
    }
  }

  private void gather() {
    long now = System.nanoTime();
    long rate = gathered * 1000 / Math.max(1, now - gatheredAt);
    gathered = 0;
    gatheredAt = now;
    LockSupport.parkNanos(
        rate < BACKLOG_RATE ? GATHER_NANOS : Math.min(BACKLOG_NANOS, BACKLOG_BYTES * 1000 / rate));
  }

  /**
   * For a replication stream. The server sends each message by itself, and those packets take about
   * a quarter of its time. While this side's window is full, its kernel joins them. A small window
   * would limit a longer link, so this is only for a server on this machine.
   */
  public void joinPackets() throws SQLException {
    try {
      Socket socket = stream.getSocket();
      if (gathers
          && socket.getInetAddress() != null
          && socket.getInetAddress().isLoopbackAddress()) {
        socket.setReceiveBufferSize(LOCAL_WINDOW_BYTES);
      }
    } catch (IOException e) {
      throw lost(e);
    }
  }

  /** Reads the start of the next message if it is data, and otherwise returns -1. */
  private int dataLength() throws IOException {
    int type = stream.peekChar();
    for (; type == 'N'; type = stream.peekChar()) {
      skipNotice();
    }
    return type == 'd' ? length() : -1;
  }

  /** After a notice the driver would go on to the data that follows. */
  private void skipNotice() throws IOException {
    stream.skip(length());
  }

  private int length() throws IOException {
    stream.receiveChar();
    int length = stream.receiveInteger4();
    if (length <= Integer.BYTES) {
      throw new IOException("a message has a damaged length");
    }
    return length - Integer.BYTES;
  }

  private void receive(byte[] into, int at, int length) throws IOException {
    int done = 0;
    for (; length - done >= PIECE_BYTES; done += PIECE_BYTES) {
      stream.receive(into, at + done, PIECE_BYTES);
      meanwhile.run();
    }
    stream.receive(into, at + done, length - done);
  }

  private static SQLException lost(IOException cause) {
    return new SQLException(
        "The connection failed while rows were read (" + cause + ")", "08006", cause);
  }

  /** Whether the server has failed because a row, as it would be sent, is past its own 1 GB. */
  public static boolean isUnsendable(SQLException error) {
    // This one has no code of its own, and is never translated.
    return "54000".equals(error.getSQLState())
        || String.valueOf(error.getMessage()).contains("invalid memory alloc request size");
  }

  /** Not for ever, since the row before may be another pipeline's, whose sink hangs. */
  private static boolean awaitTurn() {
    try {
      return LARGE_ROW.tryAcquire(2, TimeUnit.MINUTES);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }
}
