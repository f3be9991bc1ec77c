package dev.tailrace.daemon.admin;

import com.fasterxml.jackson.core.JsonParseException;
import com.sun.net.httpserver.HttpExchange;
import dev.tailrace.daemon.activity.Activity;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.runtime.Pipeline;
import dev.tailrace.pipeline.runtime.command.Command;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;

/**
 * The requests about one pipeline. While it is open, the pipeline's state folder has its address.
 */
final class PipelineApi implements Closeable {
  private final Controls controls;
  private final Path stateDir;
  private final Answers answers;
  private final Activity activity;
  private final Jobs jobs = new Jobs();
  private final Views views;

  /** The caller holds the state folder's lock. */
  PipelineApi(Controls controls, Path stateDir, Answers answers) {
    this.controls = controls;
    this.stateDir = stateDir;
    this.answers = answers;
    this.activity = new Activity(controls::pipeline, controls.isLasting(), stateDir);
    this.views = new Views(controls, activity, jobs);
  }

  void serve(HttpExchange exchange, String request, byte[] body) throws IOException {
    Pipeline pipeline = controls.pipeline();
    switch (request) {
      case "GET /status" -> Http.sendJson(exchange, 200, controls.status());
      case "GET /overview" -> Http.sendJson(exchange, 200, views.overview());
      case "GET /samples" -> Http.sendJson(exchange, 200, views.samples(exchange));
      case "GET /events" -> Http.sendJson(exchange, 200, views.events(exchange));
      case "GET /columns" -> Http.sendJson(exchange, 200, views.columns(exchange));
      case "POST /jobs" ->
          Http.sendJson(exchange, 202, jobs.start(read(body, Job.Request.class), pipeline));
      case "POST /drain" -> answers.send(exchange, controls.drain());
      case "POST /reload" -> answers.send(exchange, controls.reload());
      case "POST /tables" ->
          answers.send(exchange, pipeline.submit(read(body, Command.OnTables.class)));
      case "POST /verify" ->
          answers.send(exchange, pipeline.verify(read(body, Command.Verify.class)));
      case "POST /tag" -> answers.send(exchange, pipeline.tag(read(body, Command.Tag.class)));
      default -> Http.refuse(exchange, 404, "There is no such request.");
    }
  }

  private static <C> C read(byte[] body, Class<C> type) throws IOException {
    C command = Json.MAPPER.readerFor(type).readValue(body);
    if (command == null) {
      throw new JsonParseException("it is null");
    }
    return command;
  }

  @Override
  public void close() throws IOException {
    activity.close();
    AdminClient.forget(stateDir);
  }
}
