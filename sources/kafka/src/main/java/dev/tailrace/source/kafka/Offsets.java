package dev.tailrace.source.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Source;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.LongBinaryOperator;
import org.apache.commons.lang3.StringUtils;

/**
 * For each table, the next offset in each partition of its topic. What it does not name is at 0.
 */
record Offsets(Map<TableId, InTopic> tables) implements Position {
  private static final byte VERSION = 1;
  private static final byte KIND = 'K';

  /**
   * Its id tells a topic from an earlier one of its name.
   *
   * @param notes by partition, what its reader must remember of the records so far
   */
  record InTopic(
      String topicId, NavigableMap<Integer, Long> next, NavigableMap<Integer, String> notes) {
    InTopic(String topicId, NavigableMap<Integer, Long> next) {
      this(topicId, next, new TreeMap<>());
    }

    InTopic copy() {
      return new InTopic(topicId, new TreeMap<>(next), new TreeMap<>(notes));
    }

    static InTopic of(String topicId, int partition, long offset) {
      return new InTopic(topicId, new TreeMap<>(Map.of(partition, offset)));
    }

    long at(int partition) {
      return next.getOrDefault(partition, 0L);
    }

    boolean covers(InTopic other) {
      for (Map.Entry<Integer, Long> partition : other.next.entrySet()) {
        if (at(partition.getKey()) < partition.getValue()) {
          return false;
        }
      }
      return topicId.equals(other.topicId);
    }

    /** Of two topics, this one counts. */
    InTopic combine(InTopic other, LongBinaryOperator choice) {
      NavigableMap<Integer, Long> both = new TreeMap<>(next);
      if (topicId.equals(other.topicId)) {
        other.next.forEach(both::putIfAbsent);
        both.replaceAll(
            (partition, either) -> choice.applyAsLong(at(partition), other.at(partition)));
      }
      NavigableMap<Integer, String> kept = new TreeMap<>();
      both.forEach(
          (partition, offset) ->
              kept.compute(
                  partition,
                  (same, none) -> (offset == at(partition) ? this : other).notes.get(partition)));
      return new InTopic(topicId, both, kept);
    }
  }

  static Offsets of(TableId table, InTopic offsets) {
    return new Offsets(Map.of(table, offsets));
  }

  InTopic in(TableId table) {
    return requireNonNull(tables.get(table));
  }

  /** How many offsets this has beyond an earlier position, in the tables that both name. */
  long countAfter(Offsets earlier) {
    long count = 0;
    for (Map.Entry<TableId, InTopic> table : earlier.tables.entrySet()) {
      InTopic from = table.getValue();
      InTopic until = tables.getOrDefault(table.getKey(), from);
      for (int partition : until.next.keySet()) {
        count +=
            Math.max(
                0,
                until.at(partition)
                    - (until.topicId.equals(from.topicId) ? from.at(partition) : 0));
      }
    }
    return count;
  }

  @Override
  public boolean covers(Position other) {
    if (!(other instanceof Offsets that)) {
      return false;
    }
    for (Map.Entry<TableId, InTopic> table : that.tables.entrySet()) {
      InTopic own = tables.get(table.getKey());
      if (own == null || !own.covers(table.getValue())) {
        return false;
      }
    }
    return true;
  }

  @Override
  public Position meet(Position other) {
    Map<TableId, InTopic> common = new HashMap<>(tables);
    common.keySet().retainAll(((Offsets) other).tables.keySet());
    common.replaceAll((table, own) -> own.combine(((Offsets) other).in(table), Math::min));
    return new Offsets(common);
  }

  @Override
  public Position join(Position other) {
    Map<TableId, InTopic> all = new HashMap<>(tables);
    ((Offsets) other)
        .tables.forEach(
            (table, theirs) ->
                all.merge(table, theirs, (own, same) -> own.combine(same, Math::max)));
    return new Offsets(all);
  }

  @Override
  public Position forTable(TableId table) {
    InTopic own = tables.get(table);
    return own == null ? new Offsets(Map.of()) : tables.size() == 1 ? this : of(table, own);
  }

  /**
   * Only the records of one partition have an order, so a position in several sorts before them
   * all.
   */
  @Override
  public String label() {
    List<Map.Entry<Integer, Long>> all =
        tables.values().stream().flatMap(topic -> topic.next.entrySet().stream()).toList();
    return all.size() != 1
        ? "0"
        : StringUtils.leftPad(all.get(0).getKey().toString(), 5, '0')
            + "/"
            + StringUtils.leftPad(all.get(0).getValue().toString(), 19, '0');
  }

  @Override
  public byte[] bytes() {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(bytes)) {
      out.write(VERSION);
      out.write(KIND);
      for (Map.Entry<TableId, InTopic> table : new TreeMap<>(tables).entrySet()) {
        out.writeUTF(table.getKey().schema());
        out.writeUTF(table.getKey().name());
        out.writeUTF(table.getValue().topicId);
        out.writeInt(table.getValue().next.size());
        for (Map.Entry<Integer, Long> partition : table.getValue().next.entrySet()) {
          out.writeInt(partition.getKey());
          out.writeLong(partition.getValue());
          out.writeUTF(table.getValue().notes.getOrDefault(partition.getKey(), ""));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  static Offsets read(byte[] stored) {
    Map<TableId, InTopic> tables = new HashMap<>();
    try (DataInputStream in = new DataInputStream(new ByteArrayInputStream(stored))) {
      if (in.read() != VERSION || in.read() != KIND) {
        throw new EOFException();
      }
      while (in.available() > 0) {
        TableId table = new TableId(in.readUTF(), in.readUTF());
        InTopic topic = new InTopic(in.readUTF(), new TreeMap<>());
        // A negative count runs into the end too.
        for (int count = in.readInt(); count != 0; count--) {
          int partition = in.readInt();
          topic.next.put(partition, in.readLong());
          topic.notes.put(partition, in.readUTF());
        }
        topic.notes.values().removeIf(String::isEmpty);
        tables.put(table, topic);
      }
    } catch (IOException e) {
      throw Source.foreignPosition("Kafka");
    }
    return new Offsets(tables);
  }

  @Override
  public String toString() {
    return tables.values().stream()
        .flatMap(topic -> topic.next.entrySet().stream())
        .map(partition -> partition.getKey() + ":" + partition.getValue())
        .collect(joining(","));
  }
}
