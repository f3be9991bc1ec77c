package dev.tailrace.daemon.cli;

import dev.tailrace.daemon.config.PortableConfig;
import dev.tailrace.daemon.run.Assembly;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Driver;
import java.util.ServiceLoader;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.apache.commons.io.file.PathUtils;
import org.apache.commons.lang3.SerializationUtils;

/**
 * What the job for Spark calls. It has these classes in a loader of their own, so only the JDK's
 * types pass between the two.
 */
public final class SparkCopy {
  static final class Task implements Serializable {
    private final PortableConfig config;
    private final byte[] job;

    Task(PortableConfig config, byte[] job) {
      this.config = config;
      this.job = job;
    }
  }

  static {
    Logging.start(Logging.Format.TEXT);
    // The JDK looks for drivers once, and Spark may have had it do so.
    ServiceLoader.load(Driver.class).forEach(registered -> {});
  }

  private SparkCopy() {}

  /**
   * On the driver. Returns the exit code.
   *
   * @param spark as {@link RemoteCopy.Executors}; a job that has failed throws {@link
   *     UncheckedIOException}
   */
  public static int drive(String[] arguments, BiFunction<byte[], Integer, Stream<byte[]>> spark) {
    return Main.commandLine(new SparkCopyCommand(spark)).execute(arguments);
  }

  /** On an executor. */
  public static byte[] write(byte[] encoded, int range) throws IOException {
    Task task = SerializationUtils.deserialize(encoded);
    Path scratch = Files.createTempDirectory("tailrace-range-");
    try (Assembly assembly = new Assembly(task.config.load().withStateDir(scratch), 1)) {
      return assembly.writeRange(task.job, range);
    } finally {
      PathUtils.deleteDirectory(scratch);
    }
  }
}
