package dev.tailrace.sparkcopy;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Tailrace in a class loader of its own, since Spark has other versions of Arrow, Parquet and
 * Jackson.
 */
final class Library {
  private static final Map<List<Path>, Library> LOADED = new ConcurrentHashMap<>();

  private final ClassLoader loader;

  private Library(List<Path> jars) {
    loader =
        new URLClassLoader(
            "tailrace",
            jars.stream().map(Library::url).toArray(URL[]::new),
            ClassLoader.getPlatformClassLoader());
  }

  static Library of(List<Path> jars) {
    return LOADED.computeIfAbsent(jars, Library::new);
  }

  private static URL url(Path jar) {
    try {
      return jar.toUri().toURL();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  int drive(String[] arguments, BiFunction<byte[], Integer, Stream<byte[]>> spark) {
    return (Integer) call("drive", List.of(String[].class, BiFunction.class), arguments, spark);
  }

  byte[] write(byte[] job, int range) {
    return (byte[]) call("write", List.of(byte[].class, int.class), job, range);
  }

  private Object call(String method, List<Class<?>> types, Object... arguments) {
    return with(
        loader,
        () -> {
          try {
            return loader
                .loadClass("dev.tailrace.daemon.cli.SparkCopy")
                .getMethod(method, types.toArray(Class<?>[]::new))
                .invoke(null, arguments);
          } catch (ReflectiveOperationException e) {
            // As text, since Spark could not read the error's class on another machine.
            Throwable cause = requireNonNullElse(e.getCause(), e);
            IllegalStateException plain = new IllegalStateException(cause.toString());
            plain.setStackTrace(cause.getStackTrace());
            throw plain;
          }
        });
  }

  /** Libraries find their services through the thread, whichever side calls the other. */
  static <T> T with(ClassLoader context, Supplier<T> work) {
    ClassLoader earlier = Thread.currentThread().getContextClassLoader();
    Thread.currentThread().setContextClassLoader(context);
    try {
      return work.get();
    } finally {
      Thread.currentThread().setContextClassLoader(earlier);
    }
  }
}
