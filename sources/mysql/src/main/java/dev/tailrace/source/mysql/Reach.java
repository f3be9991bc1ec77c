package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The tables that a write which was logged as a statement may have changed, through triggers, views
 * and routines. That is every table, unless the catalog shows all of those, and has lost none
 * since. One stream uses it.
 */
final class Reach {
  private static final Pattern WORD = Pattern.compile("[\\w$\\P{ASCII}]+");
  private static final Pattern GLOBAL_GRANT = Pattern.compile("GRANT (.*?) ON \\*\\.\\* TO .*");
  private static final List<String> PROGRAMS =
      List.of(
          "select event_object_schema, event_object_table, action_statement from information_schema.triggers",
          "select table_schema, table_name, view_definition from information_schema.views",
          "select routine_schema, routine_name, routine_definition from information_schema.routines");

  /**
   * The words of some SQL. The catalog does not keep the escapes in a body's strings, so it is not
   * parsed, and what its strings and comments mention counts too.
   */
  private record Words(String database, Set<String> words) {
    static Words of(String database, String sql) {
      return new Words(database, split(sql));
    }

    private static Set<String> split(String text) {
      return WORD.matcher(text.toLowerCase(Locale.ROOT))
          .results()
          .map(MatchResult::group)
          .collect(Collectors.toSet());
    }

    boolean mention(Name name) {
      return words.containsAll(name.own())
          && (database.equalsIgnoreCase(name.database()) || words.containsAll(name.ofDatabase()));
    }
  }

  private record Name(String database, Set<String> ofDatabase, Set<String> own) {
    static Name of(String database, String name) {
      return new Name(database, Words.split(database), Words.split(name));
    }
  }

  /**
   * A view, a routine, or a trigger under the name of its table.
   *
   * @param body null if the user may not see it
   */
  private record Program(Name name, @Nullable Words body) {}

  private final Sessions sessions;
  private final Binlog binlog;

  private @Nullable Position readAt;
  // None if the user cannot see them all.
  private Optional<List<Program>> programs = Optional.empty();
  private @Nullable Position lastRemoval;

  Reach(Sessions sessions, Binlog binlog) {
    this.sessions = sessions;
    this.binlog = binlog;
  }

  /** Told of each statement that defines anything. */
  void defined(Position at) {
    if (readAt != null && !readAt.covers(at)) {
      readAt = null;
    }
  }

  /**
   * None if it may have changed any table.
   *
   * @param before the end of the transaction before the statement's
   */
  Optional<Predicate<TableId>> of(LoggedStatement write, BinlogPosition before, Position at) {
    if (write.writesOnlySystemTable()) {
      return Optional.of(table -> false);
    }
    if (readAt == null) {
      read(before);
    }
    if (programs.isEmpty() || (lastRemoval != null && lastRemoval.covers(at))) {
      return Optional.empty();
    }
    List<Words> reached = new ArrayList<>(List.of(Words.of(write.database(), write.names())));
    List<Program> rest = programs.orElseThrow();
    for (int i = 0; i < reached.size(); i++) {
      List<Program> others = new ArrayList<>();
      for (Program program : rest) {
        if (!reached.get(i).mention(program.name())) {
          others.add(program);
        } else if (program.body() == null) {
          return Optional.empty();
        } else {
          reached.add(program.body());
        }
      }
      rest = others;
    }
    return Optional.of(
        table -> {
          Name name = Name.of(table.schema(), table.name());
          return reached.stream().anyMatch(words -> words.mention(name));
        });
  }

  /** The binlog is read after the catalog, so it has every removal that the catalog has seen. */
  private void read(BinlogPosition from) {
    Position start = binlog.now();
    programs = sessions.with(Reach::programs);
    if (programs.isPresent()) {
      binlog.scan(
          from,
          binlog.now(),
          new Transactions.Listener() {
            @Override
            public void statement(LoggedStatement statement, Commit commit) {
              if (statement.mayRemoveProgram()) {
                lastRemoval = commit.position();
              }
            }
          });
    }
    readAt = start;
  }

  private static Optional<List<Program>> programs(Connection session) throws SQLException {
    if (!seesAll(Sql.query(session, "show grants", row -> row.getString(1)))) {
      return Optional.empty();
    }
    List<Program> found = new ArrayList<>();
    for (String query : PROGRAMS) {
      Sql.each(
          session,
          query,
          row -> {
            String body = requireNonNullElse(row.getString(3), "");
            found.add(
                new Program(
                    Name.of(row.getString(1), row.getString(2)),
                    body.isEmpty() ? null : Words.of(row.getString(1), body)));
          });
    }
    return Optional.of(found);
  }

  /** The catalog leaves out, in silence, whatever the user has no privilege on. */
  private static boolean seesAll(List<String> grants) {
    Set<String> global =
        grants.stream()
            .flatMap(grant -> GLOBAL_GRANT.matcher(grant).results())
            .flatMap(grant -> Pattern.compile(", ?").splitAsStream(grant.group(1)))
            .collect(Collectors.toSet());
    return grants.stream().noneMatch(grant -> grant.startsWith("REVOKE"))
        && (global.contains("ALL PRIVILEGES") || global.containsAll(Set.of("SELECT", "TRIGGER")));
  }
}
