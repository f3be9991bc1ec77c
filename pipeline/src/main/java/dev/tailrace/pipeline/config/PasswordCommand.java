package dev.tailrace.pipeline.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * A shell command that prints a password.
 *
 * @param folder where it runs
 */
public record PasswordCommand(String text, Path folder) {
  public static final int PATIENCE_SECONDS = 30;
  private static final int MOST_BYTES = 64 << 10;

  /**
   * Runs it. No error shows the command or anything that it printed, since a shell's complaint can
   * quote a password.
   */
  public String run() {
    try {
      Process shell =
          new ProcessBuilder("sh", "-c", text)
              .directory(folder.toFile())
              .redirectError(ProcessBuilder.Redirect.DISCARD)
              .start();
      try {
        shell.getOutputStream().close();
        CompletableFuture<String> printed = read(shell.getInputStream());

        CompletableFuture.allOf(printed, shell.onExit()).get(PATIENCE_SECONDS, TimeUnit.SECONDS);
        String password = printed.join().lines().findFirst().orElse("");
        if (shell.exitValue() != 0) {
          throw failure("ended with exit code " + shell.exitValue());
        }
        if (password.isEmpty()) {
          throw failure("printed nothing");
        }
        return password;
      } finally {
        shell.descendants().forEach(ProcessHandle::destroyForcibly);
        shell.destroyForcibly();
      }
    } catch (TimeoutException e) {
      throw failure("has not ended within " + PATIENCE_SECONDS + " s");
    } catch (IOException | ExecutionException e) {
      throw failure("cannot be run (" + e.getMessage() + ")");
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw failure("was interrupted");
    }
  }

  private static CompletableFuture<String> read(InputStream pipe) {
    return CompletableFuture.supplyAsync(
        () -> {
          try (pipe) {
            return new String(pipe.readNBytes(MOST_BYTES), UTF_8);
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        },
        task -> {
          Thread reader = new Thread(task, "tailrace-password");
          reader.setDaemon(true);
          reader.start();
        });
  }

  /** The service that it asks may be down for a moment. */
  private static Fault failure(String what) {
    return new Fault.Transient(
        "password_command "
            + what
            + ". It must print the password on its first line; try it in a shell.");
  }

  @Override
  public String toString() {
    return "password_command";
  }
}
