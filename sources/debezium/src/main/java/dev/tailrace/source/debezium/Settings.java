package dev.tailrace.source.debezium;

import static java.util.stream.Collectors.joining;

import dev.tailrace.records.Placeholder;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The properties that a connector gets: Debezium's lossy defaults set right, and the user's where
 * they undo no promise.
 */
final class Settings {
  /** The topic of the records that tell how a snapshot goes. */
  static final String NOTICES = "notices";

  private static final Map<String, String> FIXED =
      Map.ofEntries(
          Map.entry("decimal.handling.mode", "precise"),
          Map.entry("bigint.unsigned.handling.mode", "precise"),
          Map.entry("binary.handling.mode", "bytes"),
          Map.entry("interval.handling.mode", "string"),
          Map.entry("include.unknown.datatypes", "true"),
          Map.entry("enable.time.adjuster", "false"),
          Map.entry("skipped.operations", "none"),
          Map.entry("skip.messages.without.change", "false"),
          Map.entry("provide.transaction.metadata", "true"),
          Map.entry("unavailable.value.placeholder", Placeholder.TEXT),
          Map.entry("field.name.adjustment.mode", "none"),
          Map.entry("lob.enabled", "true"),
          Map.entry("event.converting.failure.handling.mode", "fail"),
          Map.entry("event.processing.failure.handling.mode", "fail"),
          Map.entry("inconsistent.schema.handling.mode", "fail"),
          Map.entry("schema.history.internal.skip.unparseable.ddl", "false"),
          Map.entry("slot.drop.on.stop", "false"),
          Map.entry("lsn.flush.mode", "connector"),
          Map.entry("errors.max.retries", "0"),
          Map.entry("internal.log.position.check.enable", "true"));
  private static final Pattern OURS =
      Pattern.compile(
          "(connector\\.class|snapshot\\.mode|snapshot\\.include|snapshot\\.select|offset\\.|slot\\.seek|flush\\.lsn|schema\\.history\\.internal($|\\.(kafka|file|ddl))|signal\\.|notification\\.|transforms|predicates|heartbeat\\.interval|time\\.precision|column\\.(include|truncate|mask)|tasks\\.max).*");
  private static final Pattern NATIVE =
      Pattern.compile("io\\.debezium\\.connector\\.(mysql|mariadb|mongodb)\\..*");

  private Settings() {}

  /** Throws {@link IllegalArgumentException} with the fix. */
  static void check(String connector, Map<String, String> given) {
    Matcher own = NATIVE.matcher(connector);
    if (own.matches()) {
      throw new IllegalArgumentException(
          "use 'type: "
              + own.group(1)
              + "' for this database"
              + (own.group(1).equals("mongodb")
                  ? ""
                  : ", since its connector turns zero dates into null and passes on XA transactions that were rolled back"));
    }
    given.forEach(
        (key, value) -> {
          if (OURS.matcher(key).matches()
              || !FIXED.getOrDefault(key, value).equalsIgnoreCase(value)) {
            throw new IllegalArgumentException(
                "the property "
                    + key
                    + " could lose or alter rows"
                    + (FIXED.containsKey(key)
                        ? " unless it is '" + FIXED.get(key) + "'"
                        : ", or is one that Tailrace sets")
                    + ". Leave it out; rules under 'tables' drop and mask columns");
          }
        });
    if (given.getOrDefault("database.names", "").contains(",")) {
      throw new IllegalArgumentException(
          "a pipeline follows one log, so database.names takes one database");
    }
  }

  /** For a run that reads the tables' schemas, and perhaps their rows or the log. */
  static Map<String, String> of(
      Map<String, String> given, String pipeline, boolean copies, boolean streams) {
    String name = "tailrace_" + pipeline.replace('-', '_');
    Map<String, String> properties =
        new HashMap<>(
            Map.of(
                "topic.prefix",
                name,
                "slot.name",
                name,
                "publication.name",
                name,
                "plugin.name",
                "pgoutput",
                "publication.autocreate.mode",
                "disabled",
                "slot.retry.delay.ms",
                "1000",
                "schema.history.internal.store.only.captured.tables.ddl",
                "true"));
    properties.putAll(given);
    properties.putAll(FIXED);
    properties.putAll(
        Map.of(
            "snapshot.mode",
            "configuration_based",
            "snapshot.mode.configuration.based.snapshot.data",
            String.valueOf(copies),
            "snapshot.mode.configuration.based.snapshot.schema",
            "true",
            "snapshot.mode.configuration.based.start.stream",
            String.valueOf(streams),
            "offset.mismatch.strategy",
            "trust_offset",
            "schema.history.internal",
            TaskHistory.class.getName(),
            "post.processors.tailrace.type",
            TaskBeans.class.getName()));
    properties.putAll(
        Map.of("notification.enabled.channels", "sink", "notification.sink.topic.name", NOTICES));
    properties.merge("post.processors", "tailrace", (theirs, ours) -> theirs + "," + ours);
    return properties;
  }

  /** A pattern for just this name, with no comma, since lists of them are cut there. */
  static String literal(String name) {
    return name.codePoints()
        .mapToObj(
            code ->
                Character.isLetterOrDigit(code)
                    ? Character.toString(code)
                    : "\\x{" + Integer.toHexString(code) + "}")
        .collect(joining());
  }
}
