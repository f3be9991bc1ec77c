package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNullElse;

import com.github.shyiko.mysql.binlog.BinaryLogClient;
import com.github.shyiko.mysql.binlog.event.Event;
import com.github.shyiko.mysql.binlog.event.EventHeaderV4;
import com.github.shyiko.mysql.binlog.event.EventType;
import com.github.shyiko.mysql.binlog.event.deserialization.EventDeserializer;
import com.github.shyiko.mysql.binlog.io.ByteArrayInputStream;
import com.github.shyiko.mysql.binlog.network.DefaultSSLSocketFactory;
import com.github.shyiko.mysql.binlog.network.SSLMode;
import com.github.shyiko.mysql.binlog.network.ServerException;
import com.github.shyiko.mysql.binlog.network.protocol.command.QueryCommand;
import dev.tailrace.pipeline.contract.Fault;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * A replica's connection. The client logs in and asks for the log on a thread of its own, and hands
 * over each event's bytes.
 */
final class BinlogConnection implements AutoCloseable {
  private static final int QUEUE_BYTES = 4 << 20;
  private static final long HEARTBEAT_MILLIS = 1000;

  private final Sessions sessions;
  private final BinaryLogClient client;
  // The semaphore bounds it.
  private final BlockingQueue<byte[]> events = new LinkedBlockingQueue<>();
  private final Semaphore room = new Semaphore(QUEUE_BYTES);
  private final Thread reader;
  private volatile @Nullable Exception ended;
  private long lastHeard = System.nanoTime();

  static BinlogConnection from(Sessions sessions, BinlogPosition position) {
    return new BinlogConnection(
        sessions,
        client -> {
          client.setBinlogFilename(position.fileName());
          client.setBinlogPosition(position.offset());
        });
  }

  static BinlogConnection after(Sessions sessions, String gtids) {
    return new BinlogConnection(sessions, client -> client.setGtidSet(gtids));
  }

  private BinlogConnection(Sessions sessions, Consumer<BinaryLogClient> start) {
    MysqlUrl url = sessions.url();
    this.sessions = sessions;
    client =
        new BinaryLogClient(url.host, url.port, url.user, sessions.password()) {
          @Override
          protected void setupConnection() throws IOException {
            for (String sql : Sessions.SET_UP) {
              channel.write(new QueryCommand(sql));
              checkError(channel.read());
            }
            super.setupConnection();
          }
        };
    // The server cuts off an earlier replica with the same id.
    client.setServerId(ThreadLocalRandom.current().nextLong(1L << 30, 1L << 31));
    client.setKeepAlive(false);
    client.setHeartbeatInterval(HEARTBEAT_MILLIS);
    client.setConnectTimeout(Sessions.SILENCE_SECONDS * 1000L);

    // From this level on, MariaDB marks where each transaction starts.
    client.setMariaDbSlaveCapability(4);
    client.setSSLMode(SSLMode.valueOf(url.tls.name()));
    Optional.ofNullable(url.authority)
        .map(BinlogConnection::trusting)
        .ifPresent(client::setSslSocketFactory);
    client.setEventDeserializer(new Undecoded());
    client.registerLifecycleListener(
        new BinaryLogClient.AbstractLifecycleListener() {
          @Override
          public void onCommunicationFailure(BinaryLogClient failed, Exception error) {
            ended = error;
          }

          @Override
          public void onEventDeserializationFailure(BinaryLogClient failed, Exception error) {
            ended = error;
          }
        });
    start.accept(client);
    reader = new Thread(this::read, "tailrace-binlog");
    reader.setDaemon(true);
    reader.start();
  }

  private void read() {
    try {
      client.connect();
      ended = requireNonNullElse(ended, new EOFException("it ended the stream"));
    } catch (IOException | RuntimeException e) {
      ended = e;
    }
  }

  /** The client's own decoders make an object of every value, and null of a zero date. */
  private final class Undecoded extends EventDeserializer {
    private final EventHeaderV4 nothing = new EventHeaderV4();

    Undecoded() {
      nothing.setEventType(EventType.UNKNOWN);
    }

    @Override
    public Event nextEvent(ByteArrayInputStream in) throws IOException {
      byte[] header = in.read(BinlogEvent.HEADER);
      byte[] event = Arrays.copyOf(header, BinlogEvent.length(header));
      in.fill(event, header.length, event.length - header.length);
      try {
        room.acquire(cost(event));
      } catch (InterruptedException e) {
        throw new EOFException("it was closed");
      }
      // The client goes on after an event that it could not read, and nothing may follow a hole.
      if (ended == null) {
        events.add(event);
      }
      return new Event(nothing, null);
    }
  }

  private static int cost(byte[] event) {
    return Math.min(event.length + 64, QUEUE_BYTES);
  }

  /** The next event, or null if none comes within the time. */
  byte @Nullable [] poll(long millis) {
    Exception error = ended;
    byte[] event;
    try {
      event = events.poll(millis, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new Fault.Transient("Interrupted.", e);
    }
    if (event != null) {
      room.release(cost(event));
      lastHeard = System.nanoTime();
    } else if (error != null) {
      throw sessions.fault(
          error instanceof ServerException server ? server.getErrorCode() : 0,
          error,
          requireNonNullElse(error.getMessage(), "it ended the stream"));
    } else if (System.nanoTime() - lastHeard > TimeUnit.SECONDS.toNanos(Sessions.SILENCE_SECONDS)) {
      throw new Fault.Transient(
          "The server has not answered for " + Sessions.SILENCE_SECONDS + " seconds.");
    }
    return event;
  }

  Duration silence() {
    return Duration.ofNanos(System.nanoTime() - lastHeard);
  }

  byte[] take() {
    byte[] event = null;
    while (event == null) {
      event = poll(100);
    }
    return event;
  }

  private static DefaultSSLSocketFactory trusting(Path authority) {
    return new DefaultSSLSocketFactory("TLS") {
      @Override
      protected void initSSLContext(SSLContext context) throws GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        try (InputStream in = Files.newInputStream(authority)) {
          store.load(null, null);
          for (Certificate certificate :
              CertificateFactory.getInstance("X.509").generateCertificates(in)) {
            store.setCertificateEntry(String.valueOf(store.size()), certificate);
          }
        } catch (IOException e) {
          throw new GeneralSecurityException(e);
        }
        TrustManagerFactory trust =
            TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        context.init(null, trust.getTrustManagers(), null);
      }
    };
  }

  @Override
  public void close() {
    reader.interrupt();
    // On a silent link this may wait, and nobody else need.
    Thread closer =
        new Thread(
            () -> {
              try {
                client.disconnect();
              } catch (IOException alreadyBroken) { // It is closed either way.
              }
            },
            "tailrace-binlog-close");
    closer.setDaemon(true);
    closer.start();
  }
}
