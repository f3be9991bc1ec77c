package dev.tailrace.source.query;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Source;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.commons.lang3.StringUtils;

/** A time up to which every read that was due has been made, and each table's cursor then. */
record Polls(long millis, Map<String, Cursor> cursors) implements Position {
  private static final byte VERSION = 1;
  private static final byte KIND = 'Q';

  static Polls at(long millis) {
    return new Polls(millis, Map.of());
  }

  static Polls read(byte[] stored) {
    try {
      if (stored.length > 2 && stored[0] == VERSION && stored[1] == KIND) {
        Polls polls = Json.MAPPER.readValue(stored, 2, stored.length - 2, Polls.class);
        if (polls != null && polls.cursors != null && !polls.cursors.containsValue(null)) {
          return polls;
        }
      }
    } catch (IOException e) {
      throw Source.foreignPosition("a query");
    }
    throw Source.foreignPosition("a query");
  }

  @Override
  public byte[] bytes() {
    byte[] json = Json.write(new Polls(millis, new TreeMap<>(cursors))).getBytes(UTF_8);
    return ByteBuffer.allocate(2 + json.length).put(VERSION).put(KIND).put(json).array();
  }

  @Override
  public boolean covers(Position other) {
    return other instanceof Polls that && millis >= that.millis;
  }

  @Override
  public Position meet(Position other) {
    Map<String, Cursor> both = new HashMap<>(cursors);
    ((Polls) other).cursors.forEach((table, theirs) -> both.merge(table, theirs, Cursor::meet));
    return new Polls(Math.min(millis, ((Polls) other).millis), both);
  }

  @Override
  public Position forTable(TableId table) {
    Cursor own = cursors.get(table.toString());
    return own == null ? at(millis) : new Polls(millis, Map.of(table.toString(), own));
  }

  @Override
  public String label() {
    return StringUtils.leftPad(Long.toString(millis), 14, '0');
  }

  @Override
  public String toString() {
    return Instant.ofEpochMilli(millis).toString();
  }
}
