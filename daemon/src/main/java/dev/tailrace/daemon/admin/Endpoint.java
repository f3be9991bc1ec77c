package dev.tailrace.daemon.admin;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.pipeline.contract.Json;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import org.jspecify.annotations.Nullable;

/**
 * Where the daemon listens, as it writes it into the state folder for its owner alone.
 *
 * @param host as a URL has it
 * @param path what the requests start with, for a pipeline of a folder
 */
record Endpoint(int version, String host, int port, String token, @Nullable String path) {
  static final int VERSION = 1;

  /** The body of every answer that refuses a request. */
  record Refusal(int version, String error) {}

  /** As it is reached from this machine. */
  static Endpoint of(InetSocketAddress bound, String token) {
    String host =
        (bound.getAddress().isAnyLocalAddress()
                ? InetAddress.getLoopbackAddress()
                : bound.getAddress())
            .getHostAddress();
    return new Endpoint(
        VERSION, host.contains(":") ? "[" + host + "]" : host, bound.getPort(), token, null);
  }

  static Path file(Path stateDir) {
    return stateDir.resolve("admin.json");
  }

  Endpoint at(String start) {
    return new Endpoint(version, host, port, token, start.isEmpty() ? null : start);
  }

  void write(Path stateDir) throws IOException {
    // A temporary file has mode 0600.
    Path draft =
        Files.writeString(Files.createTempFile(stateDir, "admin", ".new"), Json.write(this));
    Files.move(draft, file(stateDir), StandardCopyOption.ATOMIC_MOVE);
  }

  String url() {
    return "http://" + host + ":" + port + requireNonNullElse(path, "");
  }
}
