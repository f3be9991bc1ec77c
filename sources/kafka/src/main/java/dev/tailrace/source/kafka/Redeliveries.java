package dev.tailrace.source.kafka;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Knows the changes that Debezium's Postgres connector sends to one partition again after a
 * restart. Applying them again would end well too, but for one that lacks a large value of a row
 * which has since been deleted. So only what is certain is passed over.
 */
final class Redeliveries {
  /** A change's place in the source's log. */
  private record Place(long micros, long transaction, long lsn, long previousCommit) {
    static Place parse(String note) {
      long[] parts = Pattern.compile(" ").splitAsStream(note).mapToLong(Long::parseLong).toArray();
      return new Place(parts[0], parts[1], parts[2], parts[3]);
    }

    boolean isBefore(Place other) {
      return (transaction == other.transaction && micros == other.micros)
          ? lsn < other.lsn
          : (micros < other.micros && previousCommit < other.previousCommit);
    }

    String note() {
      return micros + " " + transaction + " " + lsn + " " + previousCommit;
    }
  }

  // The end of the commit before the change's, and its own place, as JSON in a string.
  private static final Pattern SEQUENCE = Pattern.compile("\\[\"(\\d{1,18})\",\"(\\d{1,18})\"]");

  private final Map<Integer, String> notes;

  /** It keeps the last change of each partition in the map, which is part of the position. */
  Redeliveries(Map<Integer, String> notes) {
    this.notes = notes;
  }

  boolean wasSeen(int partition, String operation, JsonNode source, long commitMicros) {
    Matcher sequence = SEQUENCE.matcher(source.path("sequence").asText());
    // All that follows a change which is applied must be applied too.
    if (operation.equals("r") || !sequence.matches()) {
      notes.remove(partition);
      return false;
    }
    Place place =
        new Place(
            commitMicros,
            source.path("txId").asLong(),
            Long.parseLong(sequence.group(2)),
            Long.parseLong(sequence.group(1)));
    String last = notes.get(partition);
    if (last != null && place.isBefore(Place.parse(last))) {
      return true;
    }
    notes.put(partition, place.note());
    return false;
  }
}
