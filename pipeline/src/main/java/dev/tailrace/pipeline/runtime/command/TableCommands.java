package dev.tailrace.pipeline.runtime.command;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Nearest;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.runtime.delivery.SinkLinks;
import dev.tailrace.pipeline.state.Event;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.state.Mirrors;
import dev.tailrace.pipeline.state.TableLifecycle;
import dev.tailrace.pipeline.state.TableState;
import dev.tailrace.pipeline.transform.Held;
import dev.tailrace.pipeline.transform.Planner;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Carries out pause, resume, resync, forget and accept, and answers once the sinks have stored the
 * result.
 */
public final class TableCommands {
  private record Unanswered(
      List<Mirror> mirrors, Map<SinkLink, Long> tickets, CompletableFuture<List<Mirror>> reply) {}

  private final Mirrors mirrors;
  private final SinkLinks links;
  private final Planner planner;
  private final boolean isWorker;
  private final List<Unanswered> unanswered = new ArrayList<>();

  public TableCommands(Mirrors mirrors, SinkLinks links, Planner planner, boolean isWorker) {
    this.isWorker = isWorker;
    this.planner = planner;
    this.mirrors = mirrors;
    this.links = links;
  }

  public void start(Command.OnTables command, CompletableFuture<List<Mirror>> reply) {
    Map<SinkLink, Long> tickets = new HashMap<>();
    List<Mirror> chosen;
    try {
      chosen =
          command.verb() == Command.Verb.ACCEPT
              ? List.of()
              : choose(command.tables(), command.sink());
      chosen = command.verb() == Command.Verb.FORGET ? gone(chosen) : chosen;
      if (command.verb() == Command.Verb.ACCEPT) {
        accept(command).forEach(link -> tickets.put(link, link.saveSoon()));
      }
    } catch (Fault e) {
      reply.completeExceptionally(e);
      return;
    }

    for (Mirror mirror : chosen) {
      switch (command.verb()) {
        case PAUSE -> mirrors.pause(mirror, TableLifecycle.Pause.USER, "pause was asked for");
        case RESUME -> mirrors.resume(mirror);
        case RESYNC -> mirrors.resync(mirror);
        case FORGET -> mirrors.forget(mirror);
        case ACCEPT -> throw new AssertionError("accept chooses no mirror");
      }
      tickets.computeIfAbsent(links.of(mirror), SinkLink::saveSoon);
    }
    unanswered.add(new Unanswered(chosen, tickets, reply));
  }

  private List<Mirror> gone(List<Mirror> chosen) {
    List<Mirror> gone =
        chosen.stream().filter(mirror -> mirrors.state(mirror) == TableState.GONE).toList();
    if (gone.isEmpty()) {
      throw new Fault.Usage(
          "Only a table that is gone can be forgotten, and %s is %s. To stop mirroring it, put it in `exclude` first."
              .formatted(chosen.get(0), mirrors.state(chosen.get(0))));
    }
    if (isWorker) {
      throw new Fault.Usage("Workers cannot forget a table. Stop them, and run this again.");
    }
    return gone;
  }

  /** Returns the sinks that will store the result. The others get it when they are back. */
  private List<SinkLink> accept(Command.OnTables command) {
    requireSink(command.sink());
    List<SinkLink> up = links.all().stream().filter(SinkLink::up).toList();
    if (up.isEmpty()) {
      throw new Fault.Transient(
          "No sink can be reached, so this could not be stored. See `tailrace status`.");
    }
    for (Held held : Acceptance.run(command, planner, links.names())) {
      String what = held.column() == null ? "the table" : "column \"" + held.column() + "\"";
      mirrors.events.add(
          Event.Kind.ACCEPTED, held.table().toString(), command.sink(), what + " is let through");
    }
    return up;
  }

  private void requireSink(@Nullable String sink) {
    if (sink != null && !links.names().contains(sink)) {
      throw new Fault.Usage(
          "There is no sink named '" + sink + "'." + Nearest.hint(sink, links.names()));
    }
  }

  /** The mirrors that a command names. Throws a {@link Fault} if it names none. */
  public List<Mirror> choose(List<String> typed, @Nullable String sink) {
    requireSink(sink);
    for (SinkLink link : links.all()) {
      if (!link.everLoaded() && (sink == null || sink.equals(link.name))) {
        throw new Fault.Transient("Sink " + link.name + " cannot be read: " + link.lastError());
      }
    }
    List<Mirror> candidates = sink == null ? List.copyOf(mirrors.all()) : mirrors.in(sink);
    Set<TableId> known = candidates.stream().map(Mirror::table).collect(toSet());
    if (known.isEmpty()) {
      throw new Fault.Usage(
          isWorker
              ? "This worker has no tables. `tailrace status` shows which have."
              : "This pipeline has no tables yet. Run it first.");
    }
    Set<TableId> tables =
        tables(
            typed,
            known,
            planner,
            isWorker
                ? "Run this on the worker that `tailrace status` shows for the table. On this one: "
                : "");
    return candidates.stream().filter(mirror -> tables.contains(mirror.table())).toList();
  }

  /**
   * The tables that a command names, of which a merged one stands for its members. An error for a
   * name that none has starts with {@code among}.
   */
  static Set<TableId> tables(
      List<String> names, Set<TableId> known, Planner planner, String among) {
    Set<TableId> tables = new HashSet<>();
    for (String typed : names) {
      TablePattern pattern = TablePattern.typed(typed);
      List<TableId> matches = pattern.select(known, null);
      if (pattern.isName() && matches.size() != 1) {
        Map<TableId, List<TableId>> members = known.stream().collect(groupingBy(planner::into));
        List<TableId> merged = pattern.select(members.keySet(), null);
        if (merged.size() == 1) {
          tables.addAll(requireNonNull(members.get(merged.get(0))));
          continue;
        }
      }
      if (matches.isEmpty()) {
        throw new Fault.Usage(among + pattern.noMatch(known));
      }
      if (matches.size() > 1 && pattern.isName()) {
        throw new Fault.Usage(
            "'" + typed + "' could be any of " + new TreeSet<>(matches) + ". Name one of them.");
      }
      tables.addAll(matches);
    }
    return tables;
  }

  /** Answers the commands that are stored, each with the mirrors that it chose. */
  public void answer() {
    for (Unanswered command : List.copyOf(unanswered)) {
      if (command.tickets().entrySet().stream()
          .allMatch(ticket -> ticket.getKey().hasSaved(ticket.getValue()))) {
        unanswered.remove(command);
        command.reply().complete(command.mirrors());
      }
    }
  }

  /** For the commands that no sink will store any more. */
  public void abandon(Fault why) {
    unanswered.forEach(command -> command.reply().completeExceptionally(why));
  }
}
