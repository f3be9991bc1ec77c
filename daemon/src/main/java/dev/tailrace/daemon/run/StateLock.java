package dev.tailrace.daemon.run;

import dev.tailrace.pipeline.contract.Fault;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/**
 * Lets one process at a time work on a pipeline from its state folder. The system frees it when
 * that process dies.
 */
public final class StateLock implements Closeable {
  private final FileChannel channel;

  private StateLock(FileChannel channel) {
    this.channel = channel;
  }

  /** The lock, or none if it is still held by another after {@code patience}. */
  public static Optional<StateLock> take(Path stateDir, Duration patience) {
    long deadline = System.nanoTime() + patience.toNanos();
    try {
      // The key index holds the rows' keys, and the admin token is here too.
      Files.createDirectories(
          stateDir,
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
      FileChannel channel =
          FileChannel.open(
              stateDir.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      while (channel.tryLock() == null) {
        if (System.nanoTime() - deadline >= 0) {
          channel.close();
          return Optional.empty();
        }
        LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
      }
      return Optional.of(new StateLock(channel));
    } catch (IOException e) {
      throw new Fault.Fatal(
          "Cannot use the state folder "
              + stateDir
              + " ("
              + (e instanceof AccessDeniedException ? "permission denied" : e.getMessage())
              + "). Run this as the daemon's user, make it writable, or set state_dir.",
          e);
    }
  }

  /**
   * Waits for as long as another daemon has the lock. One that has ended is seen to be gone by
   * whoever waits for that, before this takes its place.
   */
  public static StateLock await(Path stateDir) throws InterruptedException {
    while (true) {
      boolean wasFree = isFree(stateDir, Duration.ZERO);
      Thread.sleep(1000);
      Optional<StateLock> lock = wasFree ? take(stateDir, Duration.ZERO) : Optional.empty();
      if (lock.isPresent()) {
        return lock.get();
      }
    }
  }

  /** Throws for another user's folder, where that cannot be told. */
  public static boolean isHeld(Path stateDir) {
    return Files.isDirectory(stateDir) && !isFree(stateDir, Duration.ZERO);
  }

  /** Whether nobody holds the lock, at the latest after {@code patience}. */
  public static boolean isFree(Path stateDir, Duration patience) {
    if (Files.notExists(stateDir.resolve("lock"))) {
      return true;
    }
    Optional<StateLock> lock = take(stateDir, patience);
    lock.ifPresent(StateLock::close);
    return lock.isPresent();
  }

  @Override
  public void close() {
    try {
      channel.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
