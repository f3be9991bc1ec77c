package dev.tailrace.daemon.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.sun.net.httpserver.HttpExchange;
import dev.tailrace.daemon.config.Serving;
import dev.tailrace.pipeline.contract.Fault;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.function.IOFunction;
import org.jspecify.annotations.Nullable;

/**
 * Serves the admin API and the web page, of one pipeline or of a folder. See docs/reference/api.md.
 */
public final class AdminServer implements AutoCloseable {
  private static final String PIPELINES = "/pipelines/";
  private static final Pattern IN_A_FOLDER = Pattern.compile(PIPELINES + "[^/]+(?=/)");

  private final Http server;
  private final Endpoint endpoint;
  private final Monitoring monitoring;
  private final Guard guard;
  private final Answers answers = new Answers();
  private final @Nullable FolderControls folder;
  // By the start of their paths.
  private final Map<String, PipelineApi> pipelines = new ConcurrentHashMap<>();
  private final Closeable address;

  /** For one pipeline. The caller holds the state folder's lock. */
  public AdminServer(Controls controls, Serving serving, Path stateDir) throws IOException {
    this(
        null,
        () -> List.of(FolderStatus.Pipeline.of(controls.status())),
        serving,
        server -> server.mount("", controls, stateDir));
  }

  /**
   * For a folder, whose pipelines are {@link #add}ed. The caller holds the lock of any state folder
   * that it has.
   */
  public AdminServer(FolderControls folder, Serving serving, @Nullable Path stateDir)
      throws IOException {
    this(
        folder,
        () -> folder.status().pipelines(),
        serving,
        server -> {
          if (stateDir == null) {
            return () -> {};
          }
          server.endpoint.write(stateDir);
          return () -> AdminClient.forget(stateDir);
        });
  }

  private AdminServer(
      @Nullable FolderControls folder,
      Supplier<List<FolderStatus.Pipeline>> statuses,
      Serving serving,
      IOFunction<AdminServer, Closeable> announcing)
      throws IOException {
    this.folder = folder;
    this.server = new Http(serving.admin().address(), "admin.listen");
    this.endpoint =
        Endpoint.of(
            server.address(),
            requireNonNullElse(serving.admin().token(), UUID.randomUUID().toString()));
    this.guard = new Guard(endpoint, requireNonNullElse(serving.admin().hosts(), List.of()));
    try {
      this.monitoring = new Monitoring(serving.metrics(), statuses, folder == null);
    } catch (Fault e) {
      server.close();
      throw e;
    }
    this.address = announcing.apply(this);
    server.start(this::handle);
  }

  /**
   * Serves one of a folder's pipelines, until the result is closed. The caller holds its state
   * folder's lock.
   */
  public Closeable add(String name, Controls controls, Path stateDir) throws IOException {
    return mount(PIPELINES + name, controls, stateDir);
  }

  private Closeable mount(String path, Controls controls, Path stateDir) throws IOException {
    PipelineApi api = new PipelineApi(controls, stateDir, answers);
    pipelines.put(path, api);
    endpoint.at(path).write(stateDir);
    return () -> {
      pipelines.remove(path);
      api.close();
    };
  }

  private void handle(HttpExchange exchange) throws IOException {
    Matcher nested = IN_A_FOLDER.matcher(exchange.getRequestURI().getPath());
    String path = (folder != null && nested.lookingAt()) ? nested.group() : "";
    String request = Http.request(exchange, path);
    Optional<String> refusal = guard.refusal(exchange);
    if (refusal.isPresent()) {
      Http.refuse(exchange, 403, refusal.get());
    } else if (Page.serve(exchange, request, folder != null && path.isEmpty())) {
      return;
    } else if (!guard.hasToken(exchange)) {
      Http.refuse(exchange, 401, "The token is missing or wrong.");
    } else if (!monitoring.serve(exchange)) {
      PipelineApi api = pipelines.get(path);
      Answers.serve(
          exchange,
          body -> {
            if (api != null) {
              api.serve(exchange, request, body);
            } else if (folder != null && path.isEmpty()) {
              serve(folder, exchange, request, body);
            } else {
              Http.refuse(exchange, 404, "No pipeline of this name is running.");
            }
          });
    }
  }

  private void serve(FolderControls all, HttpExchange exchange, String request, byte[] body)
      throws IOException {
    switch (request) {
      case "GET /status" -> Http.sendJson(exchange, 200, all.status());
      case "GET /pipelines" -> Http.sendJson(exchange, 200, all.status().brief());
      case "POST /drain" -> answers.send(exchange, all.drain());
      case "POST /reload" ->
          answers.send(exchange, all.reload(body.length == 0 ? null : new String(body, UTF_8)));
      default ->
          Http.refuse(
              exchange,
              404,
              "There is no such request. Those about one pipeline start with "
                  + PIPELINES
                  + "NAME.");
    }
  }

  @Override
  public void close() throws IOException {
    address.close();
    answers.settle();
    server.close();
    monitoring.close();
  }
}
