package dev.tailrace.daemon.admin;

import java.nio.file.Path;

/** Where the daemon listens, as it writes it into the state folder for its owner alone. */
record Endpoint(int version, int port, String token) {
  static final int VERSION = 1;

  /** The body of every answer but 200. */
  record Refusal(int version, String error) {}

  static Path file(Path stateDir) {
    return stateDir.resolve("admin.json");
  }
}
