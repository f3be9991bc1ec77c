package dev.tailrace.pipeline.config;

import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The user's jars: connectors and JDBC drivers. */
public final class Plugins {
  private Plugins() {}

  /** Every jar in the folder or below it. */
  public static URL[] jars(Path folder) {
    List<URL> jars = new ArrayList<>();
    try (Stream<Path> files =
        Files.isDirectory(folder)
            ? Files.walk(folder, FileVisitOption.FOLLOW_LINKS)
            : Stream.empty()) {
      for (Path file :
          files
              .filter(file -> file.toString().toLowerCase(Locale.ROOT).endsWith(".jar"))
              .sorted()
              .toList()) {
        jars.add(file.toUri().toURL());
      }
    } catch (IOException | UncheckedIOException e) {
      throw new Fault.Usage("plugins: " + folder + " cannot be read: " + e.getMessage());
    }
    return jars.toArray(URL[]::new);
  }

  /**
   * Libraries look for classes through the thread, and the threads that they start inherit this.
   */
  public static <T> T with(ClassLoader loader, Supplier<T> work) {
    ClassLoader own = Thread.currentThread().getContextClassLoader();
    Thread.currentThread().setContextClassLoader(loader);
    try {
      return work.get();
    } finally {
      Thread.currentThread().setContextClassLoader(own);
    }
  }
}
