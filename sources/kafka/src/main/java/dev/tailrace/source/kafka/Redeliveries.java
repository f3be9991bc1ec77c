package dev.tailrace.source.kafka;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;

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

  /**
   * It keeps a note for each partition in the map, which is part of the position: the last change's
   * place, a slash, and a digest of the last record's key if that was a delete.
   */
  Redeliveries(Map<Integer, String> notes) {
    this.notes = notes;
  }

  boolean wasSeen(ConsumerRecord<byte[], byte[]> record, JsonNode envelope, long commitMicros) {
    String operation = envelope.path("op").asText();
    Matcher sequence = SEQUENCE.matcher(envelope.path("source").path("sequence").asText());
    Place place =
        (operation.equals("r") || !sequence.matches())
            ? null
            : new Place(
                commitMicros,
                number(envelope.path("source").path("txId"), 0),
                Long.parseLong(sequence.group(2)),
                Long.parseLong(sequence.group(1)));
    String last = note(record, 0);
    boolean seen = place != null && !last.isEmpty() && place.isBefore(Place.parse(last));
    // All that follows a change which is applied must be applied too.
    notes.put(
        record.partition(),
        (seen ? last : place == null ? "" : place.note())
            + "/"
            + (operation.equals("d") ? digest(record) : ""));
    return seen;
  }

  /** Jackson would work out all the digits of 1e99999999 to keep the last few. */
  static long number(JsonNode node, long otherwise) {
    return node.isFloatingPointNumber() ? otherwise : node.asLong(otherwise);
  }

  /** A tombstone says nothing new after its delete, but compaction may have left it alone. */
  boolean followsItsDelete(ConsumerRecord<byte[], byte[]> tombstone) {
    boolean follows = note(tombstone, 1).equals(digest(tombstone));
    notes.put(tombstone.partition(), (follows ? note(tombstone, 0) : "") + "/");
    return follows;
  }

  private String note(ConsumerRecord<byte[], byte[]> record, int part) {
    return notes.getOrDefault(record.partition(), "/").split("/", -1)[part];
  }

  private static String digest(ConsumerRecord<byte[], byte[]> record) {
    return UUID.nameUUIDFromBytes(requireNonNullElse(record.key(), new byte[0])).toString();
  }
}
