package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.Commands;
import dev.tailrace.pipeline.config.Notices;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Something that waits to be accepted.
 *
 * @param column null for the whole table
 * @param why in words for the user, from "it" on
 * @param sinks those that it is held from; none if that is all
 */
public record Held(TableId table, @Nullable String column, String why, List<String> sinks) {
  /** One line for all that are held for one reason. */
  public static List<String> notices(Stream<Held> all) {
    return Notices.grouped(
        all,
        held -> held.why + held.sinks,
        alike -> {
          Held first = alike.get(0);
          String until =
              first.sinks.isEmpty()
                  ? "no sink until"
                  : String.join(" and ", first.sinks) + " only once";
          return alike.size() == 1
              ? describe(List.of(first.subject()), first.why)
                  + " It reaches "
                  + until
                  + " you give it a rule, or run `tailrace accept FILE "
                  + arguments(first.table.toString(), first.column, first.sinks)
                  + "`."
              : describe(alike.stream().map(Held::subject).toList(), first.why)
                  + " They reach "
                  + until
                  + " you give them rules, or accept them; `tailrace status` has the commands.";
        });
  }

  /** Those of the command that accepts it. */
  public static String arguments(String table, @Nullable String column, List<String> sinks) {
    return Commands.quoted(table)
        + (column == null ? "" : " --column " + Commands.quoted(column))
        + (sinks.size() == 1 ? " --sink " + sinks.get(0) : "");
  }

  Held from(List<String> others) {
    return new Held(table, column, why, others);
  }

  private String subject() {
    return subject(table.toString(), column);
  }

  public static String subject(String table, @Nullable String column) {
    return column == null ? "Table " + table : "Column \"" + column + "\" of " + table;
  }

  /** The reason starts with "it". */
  public static String describe(List<String> subjects, String why) {
    return (subjects.size() == 1 ? subjects.get(0) : Notices.names(subjects) + ": each")
        + why.substring("it".length())
        + ".";
  }
}
