package dev.tailrace.source.debezium;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Source;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * A point in a connector's log. Offsets have no order that is the same for all connectors, so
 * changes are counted.
 *
 * @param changes how many came before it
 * @param seenUntil the source's time up to which nothing else is to come, in milliseconds
 * @param last a digest of the last change, by which a replay knows that it has counted the same
 * @param resume null inside a transaction
 */
record Mark(long changes, long seenUntil, long last, @Nullable Resume resume) implements Position {
  private static final byte VERSION = 1;
  private static final byte KIND = 'D';
  private static final int SIZE = 26;
  // Connectors cast their numbers to Long.
  private static final ObjectMapper JSON =
      JsonMapper.builder()
          .enable(DeserializationFeature.USE_LONG_FOR_INTS)
          .enable(SerializationFeature.ORDER_MAP_ENTRIES_BY_KEYS)
          .build();

  /** What a connector needs to go on. */
  record Resume(Task.Offset offset, List<String> history) {
    Resume {
      // Jackson would leave a part null that the stored form lacks.
      Objects.requireNonNull(offset, "no offset");
      Objects.requireNonNull(history, "no history");
    }

    /** As a connector expects it, which is as it would be read from a store. */
    Task.Offset storedOffset() {
      try {
        return JSON.readValue(JSON.writeValueAsBytes(offset), Task.Offset.class);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  /** A time to catch up to. */
  record Moment(long millis) implements Position {
    @Override
    public boolean covers(Position other) {
      return equals(other);
    }

    @Override
    public Position meet(Position other) {
      return other;
    }

    @Override
    public byte[] bytes() {
      throw new IllegalStateException("a moment is waited for, and never stored");
    }

    @Override
    public String label() {
      return Instant.ofEpochMilli(millis).toString();
    }
  }

  /** That of a change. */
  static Mark counted(long changes) {
    return new Mark(changes, 0, 0, null);
  }

  @Override
  public boolean covers(Position other) {
    return other instanceof Mark that
        ? (changes != that.changes ? changes > that.changes : seenUntil >= that.seenUntil)
        : other instanceof Moment moment && seenUntil >= moment.millis();
  }

  @Override
  public Position meet(Position other) {
    return (other instanceof Mark && covers(other)) ? other : this;
  }

  @Override
  public String label() {
    return StringUtils.leftPad(Long.toString(changes), 19, '0')
        + (resume == null ? "" : "+" + seenUntil);
  }

  @Override
  public byte[] bytes() {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    bytes.writeBytes(
        ByteBuffer.allocate(SIZE)
            .put(VERSION)
            .put(KIND)
            .putLong(changes)
            .putLong(seenUntil)
            .putLong(last)
            .array());
    if (resume != null) {
      try {
        JSON.writeValue(new DeflaterOutputStream(bytes), resume);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return bytes.toByteArray();
  }

  static Mark read(byte[] stored) {
    ByteBuffer in = ByteBuffer.wrap(stored);
    if (stored.length < SIZE || in.get() != VERSION || in.get() != KIND) {
      throw Source.foreignPosition("a Debezium connector");
    }
    try {
      return new Mark(
          in.getLong(),
          in.getLong(),
          in.getLong(),
          stored.length == SIZE
              ? null
              : JSON.readValue(
                  new InflaterInputStream(
                      new ByteArrayInputStream(stored, SIZE, stored.length - SIZE)),
                  Resume.class));
    } catch (IOException e) {
      throw new Fault.Fatal(
          "A stored position is damaged: "
              + e.getMessage()
              + ". Restore it, or point the sink at a new place.",
          e);
    }
  }

  /**
   * An offset's numbers change their class when it is stored, so marks are equal by their place
   * alone.
   */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Mark that && changes == that.changes && seenUntil == that.seenUntil;
  }

  @Override
  public int hashCode() {
    return Objects.hash(changes, seenUntil);
  }

  @Override
  public String toString() {
    return "change " + changes;
  }
}
