package dev.tailrace.daemon;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.BatchLimits;
import dev.tailrace.builder.BatchPool;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.daemon.config.ConfigLoader;
import dev.tailrace.daemon.run.Assembly;
import dev.tailrace.pipeline.contract.ChangeStream;
import dev.tailrace.pipeline.contract.Source;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A minute of silence, from either end. The two are waited out together. */
class SilenceTest extends RigTest {
  /**
   * Passes bytes between its clients and the test's server, until it is told to swallow those of
   * the open links.
   */
  private static final class Link implements AutoCloseable {
    final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    final List<Socket> sockets = new CopyOnWriteArrayList<>();
    final Set<Socket> silent = ConcurrentHashMap.newKeySet();

    Link(int port) throws IOException {
      background(
          () -> {
            while (true) {
              Socket client = listener.accept();
              Socket server = new Socket(InetAddress.getLoopbackAddress(), port);
              sockets.addAll(List.of(client, server));
              background(() -> pass(client, server));
              background(() -> pass(server, client));
            }
          });
    }

    private Void pass(Socket from, Socket to) throws IOException {
      byte[] bytes = new byte[8192];
      for (int count; (count = from.getInputStream().read(bytes)) >= 0; ) {
        if (!silent.contains(from)) {
          to.getOutputStream().write(bytes, 0, count);
        }
      }
      if (!silent.contains(from)) {
        to.close();
      }
      return null;
    }

    private static void background(Callable<Void> work) {
      Thread thread = new Thread(new FutureTask<>(work));
      thread.setDaemon(true);
      thread.start();
    }

    @Override
    public void close() throws IOException {
      listener.close();
      for (Socket socket : sockets) {
        socket.close();
      }
    }
  }

  @Test
  void aSilentLinkIsNoticedAndABlockedReaderKeepsItsConnection(@TempDir Path elsewhere)
      throws Exception {
    db.execute(TWO_TABLES);
    try (Link link = new Link(db.server().port());
        Rig blocked = new Rig(elsewhere)) {
      rig.url = db.url().replace(":" + db.server().port(), ":" + link.listener.getLocalPort());
      rig.configure("", "");
      rig.start();
      rig.awaitSync();
      link.silent.addAll(link.sockets);
      db.execute("insert into t values (3, 'sent into the silence')");

      readNothingForLongerThanTheServersTimeout(blocked);

      assertThat(rig.log()).as("noticed by now").contains("Trying again");
      rig.awaitSync();
      assertThat(rig.copiesOf("t")).isEqualTo(1);
    }
  }

  private static void readNothingForLongerThanTheServersTimeout(Rig blocked)
      throws InterruptedException {
    blocked.db.execute(TWO_TABLES);
    blocked.sync();
    AtomicLong rows = new AtomicLong();
    try (Assembly assembly = new Assembly(ConfigLoader.load(blocked.file, Map.of()), 1);
        RootAllocator allocator = new RootAllocator();
        Inlet inlet =
            new Inlet(
                new BatchLimits(1000, 0),
                BatchPool.none(allocator),
                batch -> {
                  rows.addAndGet(batch.rows());
                  batch.close();
                })) {
      Source source = assembly.source();
      Position from = source.now();
      try (ChangeStream stream =
          source.stream(
              from,
              List.of(
                  new Source.Follow(
                      source.describe(new TableId("public", "t")).orElseThrow(), from, null)),
              inlet)) {
        blocked.db.execute(
            "insert into t select i, repeat('x', 500) from generate_series(11, 100010) i");
        for (int tenth = 0; tenth < 630; tenth++) {
          stream.keepAlive();
          Thread.sleep(100);
        }
        for (long deadline = System.currentTimeMillis() + 30_000;
            rows.get() < 100_000 && System.currentTimeMillis() < deadline; ) {
          stream.poll();
        }
      }
    }
    assertThat(rows).hasValue(100_000);
  }
}
