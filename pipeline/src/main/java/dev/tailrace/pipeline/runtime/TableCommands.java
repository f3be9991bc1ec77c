package dev.tailrace.pipeline.runtime;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Nearest;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableLifecycle;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Carries out pause, resume and resync, and answers once the sinks have stored the result. */
final class TableCommands {
  private record Unanswered(
      List<Mirror> mirrors, Map<SinkLink, Long> tickets, CompletableFuture<Status> reply) {}

  private final Mirrors mirrors;
  private final SinkLinks links;
  private final List<Unanswered> unanswered = new ArrayList<>();

  TableCommands(Mirrors mirrors, SinkLinks links) {
    this.mirrors = mirrors;
    this.links = links;
  }

  void start(Command.OnTables command, CompletableFuture<Status> reply) {
    List<Mirror> chosen;
    try {
      chosen = choose(command);
    } catch (Fault e) {
      reply.completeExceptionally(e);
      return;
    }
    Map<SinkLink, Long> tickets = new HashMap<>();
    for (Mirror mirror : chosen) {
      switch (command.verb()) {
        case PAUSE ->
            mirrors.pause(
                mirror,
                TableLifecycle.Pause.USER,
                "pause was asked for; `tailrace resume` goes on");
        case RESUME -> mirrors.resume(mirror);
        case RESYNC -> mirrors.resync(mirror);
      }
      tickets.computeIfAbsent(links.of(mirror), SinkLink::saveSoon);
    }
    unanswered.add(new Unanswered(chosen, tickets, reply));
  }

  private List<Mirror> choose(Command.OnTables command) {
    String sink = command.sink();
    if (sink != null && !links.names().contains(sink)) {
      throw new Fault.Usage(
          "There is no sink named '" + sink + "'." + Nearest.hint(sink, links.names()));
    }
    for (SinkLink link : links.all()) {
      if (!link.everLoaded() && (sink == null || sink.equals(link.name))) {
        throw new Fault.Transient("Sink " + link.name + " cannot be read: " + link.lastError());
      }
    }
    List<Mirror> candidates = sink == null ? List.copyOf(mirrors.all()) : mirrors.in(sink);
    Set<TableId> known = candidates.stream().map(Mirror::table).collect(toSet());
    Set<TableId> tables = new HashSet<>();
    for (String typed : command.tables()) {
      TablePattern pattern = pattern(typed);
      List<TableId> matches = pattern.select(known, null);
      if (matches.isEmpty()) {
        throw new Fault.Usage(
            known.isEmpty()
                ? "This pipeline has no tables yet. Run it first."
                : pattern.noMatch(known));
      }
      if (matches.size() > 1 && pattern.isName()) {
        throw new Fault.Usage(
            "'" + typed + "' could be any of " + new TreeSet<>(matches) + ". Name one of them.");
      }
      tables.addAll(matches);
    }
    return candidates.stream().filter(mirror -> tables.contains(mirror.table())).toList();
  }

  private static TablePattern pattern(String typed) {
    try {
      return new TablePattern(typed);
    } catch (IllegalArgumentException e) {
      throw new Fault.Usage(e.getMessage() + ".");
    }
  }

  /** Answers the commands that are stored, each with the status of the mirrors that it chose. */
  void answer(Function<Collection<Mirror>, Status> status) {
    for (Unanswered command : List.copyOf(unanswered)) {
      if (command.tickets().entrySet().stream()
          .allMatch(ticket -> ticket.getKey().hasSaved(ticket.getValue()))) {
        unanswered.remove(command);
        command.reply().complete(status.apply(command.mirrors()));
      }
    }
  }
}
