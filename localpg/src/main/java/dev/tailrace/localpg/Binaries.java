package dev.tailrace.localpg;

import static java.util.Objects.requireNonNull;

import java.io.BufferedInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.compress.compressors.xz.XZCompressorInputStream;

/**
 * Finds the server's programs: installed ones, or else those in the Maven artifact on the class
 * path.
 */
final class Binaries {
  /** Names a folder of programs to use, or is {@code bundled} for those of the Maven artifact. */
  static final String OVERRIDE = "TAILRACE_PG_BIN";

  private static final int OLDEST_VERSION = 14;

  private Binaries() {}

  /**
   * Returns the folder that holds {@code initdb}. The bundled programs are unpacked into {@code
   * scratch}.
   */
  static Path find(Path scratch, boolean bundled) throws IOException {
    String chosen = bundled ? "bundled" : System.getenv(OVERRIDE);
    if (chosen != null) {
      return chosen.equals("bundled") ? unpack(scratch) : Path.of(chosen).toAbsolutePath();
    }
    Optional<Path> installed = installed();
    return installed.isPresent() ? installed.get() : unpack(scratch);
  }

  private static Optional<Path> installed() {
    // Debian keeps the server's programs off the PATH.
    Stream<Path> debian =
        IntStream.iterate(30, version -> version >= OLDEST_VERSION, version -> version - 1)
            .mapToObj(version -> Path.of("/usr/lib/postgresql/" + version + "/bin"));
    Stream<Path> onPath =
        Pattern.compile(File.pathSeparator)
            .splitAsStream(System.getenv().getOrDefault("PATH", ""))
            .map(Path::of);
    return Stream.concat(debian, onPath)
        .filter(
            folder ->
                Files.isExecutable(folder.resolve("initdb"))
                    && Files.isExecutable(folder.resolve("postgres")))
        .findFirst();
  }

  private static Path unpack(Path into) throws IOException {
    String os = System.getProperty("os.name").startsWith("Mac") ? "darwin" : "linux";
    String arch = System.getProperty("os.arch").equals("aarch64") ? "arm_64" : "x86_64";
    InputStream archive =
        Binaries.class.getResourceAsStream("/postgres-" + os + "-" + arch + ".txz");
    if (archive == null) {
      throw new IOException(
          "No Postgres server is installed, and none is bundled for this platform. Install Postgres 14 or later, or set "
              + OVERRIDE
              + " to the folder that holds initdb.");
    }
    try (TarArchiveInputStream tar =
        new TarArchiveInputStream(new XZCompressorInputStream(new BufferedInputStream(archive)))) {
      for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
        Path path = entry.resolveIn(into);
        Files.createDirectories(entry.isDirectory() ? path : requireNonNull(path.getParent()));
        if (entry.isSymbolicLink()) {
          Files.createSymbolicLink(path, Path.of(entry.getLinkName()));
        } else if (entry.isFile()) {
          Files.copy(tar, path);
          Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwxr-xr-x"));
        }
      }
    }
    return into.resolve("bin");
  }
}
