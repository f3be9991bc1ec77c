package dev.tailrace.daemon.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.daemon.config.Folder;
import dev.tailrace.daemon.run.StateLock;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.Status;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.runtime.command.Tags;
import dev.tailrace.pipeline.verify.Report;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Talks to the daemon that holds a state folder. */
public final class AdminClient {
  private static final Duration START_PATIENCE = Duration.ofSeconds(10);

  private final Endpoint endpoint;

  private AdminClient(Endpoint endpoint) {
    this.endpoint = endpoint;
  }

  /**
   * The daemon, or none if no process holds the folder. Waits for one that is starting or ending.
   */
  public static Optional<AdminClient> find(Path stateDir) {
    long deadline = System.nanoTime() + START_PATIENCE.toNanos();
    for (Duration pause = Duration.ZERO;
        !StateLock.isFree(stateDir, pause);
        pause = Duration.ofMillis(100)) {
      try {
        return Optional.of(
            new AdminClient(
                Json.read(
                    Files.readString(Endpoint.file(stateDir)), Endpoint.VERSION, Endpoint.class)));
      } catch (IOException e) {
        if (System.nanoTime() - deadline > 0) {
          throw new Fault.Transient(
              "Another Tailrace command holds " + stateDir + ". Try again when it has ended.", e);
        }
      }
    }
    return Optional.empty();
  }

  /**
   * The daemon that runs a folder. One that cannot write there is found by way of its pipelines.
   */
  public static Optional<AdminClient> find(Folder folder) {
    return find(folder.stateDir())
        .or(
            () ->
                Files.isWritable(folder.path())
                    ? Optional.empty()
                    : folder.files().stream()
                        .flatMap(file -> Stream.ofNullable(folder.read(file).config()))
                        .flatMap(config -> find(config.stateDir()).stream())
                        .filter(client -> client.endpoint.path() != null)
                        .map(client -> new AdminClient(client.endpoint.at("")))
                        .findFirst());
  }

  public FolderStatus folderStatus(Duration timeout) {
    return Json.read(exchange("/status", null, timeout), FolderStatus.VERSION, FolderStatus.class);
  }

  public FolderStatus drainFolder(Duration timeout) {
    return Json.read(exchange("/drain", "", timeout), FolderStatus.VERSION, FolderStatus.class);
  }

  /** Takes a file's name in the folder, or an empty one for all. */
  public FolderControls.Reloaded reloadFolder(String file, Duration timeout) {
    return Json.read(
        exchange("/reload", file, timeout),
        FolderControls.Reloaded.VERSION,
        FolderControls.Reloaded.class);
  }

  /** For the holder of the lock: removes what a killed daemon left. */
  public static void forget(Path stateDir) throws IOException {
    Files.deleteIfExists(Endpoint.file(stateDir));
  }

  public Status status(Duration timeout) {
    return call("/status", null, timeout);
  }

  /** A browser sends the part after the # to no server. */
  public String page() {
    return endpoint.url() + "/#" + endpoint.token();
  }

  public void reload(Duration timeout) {
    exchange("/reload", "", timeout);
  }

  public Status drain(Duration timeout) {
    return call("/drain", "", timeout);
  }

  public Status send(Command.OnTables command, Duration timeout) {
    return call("/tables", Json.write(command), timeout);
  }

  public Report verify(Command.Verify command, Duration timeout) {
    return Json.read(
        exchange("/verify", Json.write(command), timeout), Report.VERSION, Report.class);
  }

  public Tags tag(Command.Tag command, Duration timeout) {
    return Json.read(exchange("/tag", Json.write(command), timeout), Tags.VERSION, Tags.class);
  }

  private Status call(String path, @Nullable String body, Duration timeout) {
    return Json.read(exchange(path, body, timeout), Status.VERSION, Status.class);
  }

  private String exchange(String path, @Nullable String body, Duration timeout) {
    try {
      URL url = java.net.URI.create(endpoint.url() + path).toURL();
      HttpURLConnection http = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
      http.setRequestProperty("Authorization", "Bearer " + endpoint.token());
      http.setReadTimeout((int) Math.min(timeout.toMillis(), Integer.MAX_VALUE));
      if (body != null) {
        http.setDoOutput(true);
        try (OutputStream out = http.getOutputStream()) {
          out.write(body.getBytes(UTF_8));
        }
      }
      int code = http.getResponseCode();
      try (InputStream in = code == 200 ? http.getInputStream() : http.getErrorStream()) {
        String answer = new String(in.readAllBytes(), UTF_8);
        if (code == 200) {
          return answer;
        }
        String error = Json.read(answer, Endpoint.VERSION, Endpoint.Refusal.class).error();
        throw code == 400 ? new Fault.Usage(error) : new Fault.Fatal(error);
      }
    } catch (SocketTimeoutException e) {
      throw new Fault.Transient(
          "The daemon has not finished within --timeout. It goes on with the command; `tailrace status` shows how far it is.",
          e);
    } catch (IOException e) {
      throw new Fault.Transient(
          "The daemon stopped answering (" + e.getMessage() + "). See its log.", e);
    }
  }
}
