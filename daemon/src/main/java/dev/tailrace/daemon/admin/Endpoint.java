package dev.tailrace.daemon.admin;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;

/**
 * Where the daemon listens, as it writes it into the state folder for its owner alone.
 *
 * @param host as a URL has it
 */
record Endpoint(int version, String host, int port, String token) {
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
        VERSION, host.contains(":") ? "[" + host + "]" : host, bound.getPort(), token);
  }

  static Path file(Path stateDir) {
    return stateDir.resolve("admin.json");
  }

  String url() {
    return "http://" + host + ":" + port;
  }
}
