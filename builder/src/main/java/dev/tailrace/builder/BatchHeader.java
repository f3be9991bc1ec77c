package dev.tailrace.builder;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.BitSet;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * All of an encoded batch that is not its cells.
 *
 * @param marked the columns, counted on through the before images, that have unchanged cells
 */
record BatchHeader(
    Origin origin,
    int checksum,
    int columns,
    List<Integer> key,
    List<Integer> marked,
    @Nullable Changes changes,
    @Nullable Signal signal) {
  static BatchHeader of(Batch batch) {
    List<Column> all = batch.allColumns().toList();
    return new BatchHeader(
        batch.origin(),
        batch.checksum(),
        batch.schema().size(),
        batch.schema().key(),
        IntStream.range(0, all.size()).filter(i -> all.get(i).hasUnchanged()).boxed().toList(),
        batch.changes(),
        batch.signal());
  }

  String encode() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    write(origin.table().schema(), out);
    write(origin.table().name(), out);
    out.writeInt(origin.part().index());
    out.writeLong(origin.sequence());
    write(origin.position() == null ? null : origin.position().bytes(), out);
    write(origin.cursor(), out);
    out.writeInt(checksum);
    out.writeInt(columns);
    for (List<Integer> numbers : List.of(key, marked)) {
      out.writeInt(numbers.size());
      for (int number : numbers) {
        out.writeInt(number);
      }
    }
    writeChanges(out);
    writeSignal(out);
    return Base64.getEncoder().encodeToString(bytes.toByteArray());
  }

  private void writeChanges(DataOutputStream out) throws IOException {
    out.writeInt(changes == null ? 0 : changes.runs());
    if (changes != null) {
      write(changes.withBefore.toByteArray(), out);
      for (int run = 0; run < changes.runs(); run++) {
        out.writeInt(changes.ends[run]);
        out.writeUTF(changes.operations[run].name());
        write(changes.commits[run], out);
        out.writeLong(changes.ordinals[run]);
      }
    }
  }

  private void writeSignal(DataOutputStream out) throws IOException {
    if (signal instanceof Signal.Truncate truncate) {
      out.write('T');
      write(truncate.commit(), out);
      out.writeLong(truncate.ordinal());
    } else if (signal instanceof Signal.NewShape shape) {
      out.write('S');
      write(shape.description(), out);
    } else if (signal instanceof Signal.Drained drained) {
      out.write('D');
      out.writeLong(drained.rows());
    } else {
      out.write(signal == null ? '-' : 'B');
    }
  }

  private static void write(Commit commit, DataOutputStream out) throws IOException {
    write(commit.position().bytes(), out);
    out.writeLong(commit.timeMicros());
  }

  private static void write(@Nullable String text, DataOutputStream out) throws IOException {
    write(text == null ? null : text.getBytes(UTF_8), out);
  }

  private static void write(byte @Nullable [] bytes, DataOutputStream out) throws IOException {
    out.writeInt(bytes == null ? -1 : bytes.length);
    out.write(bytes == null ? new byte[0] : bytes);
  }

  /** Requires that it describes a record with these fields and rows. */
  void check(List<ColumnSpec> fields, int rows) {
    int count = fields.size() - marked.size();
    boolean hasBefore = count == 2L * columns;
    IpcBounds.require(columns >= 0 && (count == columns || hasBefore));
    List<DataType> types = fields.stream().map(ColumnSpec::type).toList();
    IpcBounds.require(
        (!hasBefore || types.subList(0, columns).equals(types.subList(columns, count)))
            && types.subList(count, types.size()).stream()
                .allMatch(type -> type.kind() == Kind.BOOLEAN)
            && marked.stream().allMatch(column -> column >= 0 && column < count)
            && key.stream().allMatch(column -> column >= 0 && column < columns)
            && (signal == null || (rows == 0 && count == 0))
            && (changes == null
                || (changes.rows() == rows
                    && changes.withBefore.length() <= (hasBefore ? rows : 0))));
  }

  /** Throws {@link DamagedBatchException} for anything but one header. */
  static BatchHeader decode(String text, Function<byte[], Position> positions) {
    try {
      DataInputStream in =
          new DataInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(text)));
      BatchHeader header = read(in, positions);
      IpcBounds.require(in.available() == 0);
      return header;
    } catch (IOException | IllegalArgumentException | NoSuchElementException e) {
      throw DamagedBatchException.unreadable();
    }
  }

  private static BatchHeader read(DataInputStream in, Function<byte[], Position> positions)
      throws IOException {
    Origin origin =
        new Origin(
            new TableId(text(in).orElseThrow(), text(in).orElseThrow()),
            new Part(in.readInt()),
            in.readLong(),
            bytes(in).map(positions).orElse(null),
            text(in).orElse(null));
    return new BatchHeader(
        origin,
        in.readInt(),
        in.readInt(),
        numbers(in),
        numbers(in),
        changes(in, positions),
        signal(in, positions));
  }

  private static @Nullable Changes changes(DataInputStream in, Function<byte[], Position> positions)
      throws IOException {
    int runs = in.readInt();
    if (runs == 0) {
      return null;
    }
    IpcBounds.require(runs > 0);
    BitSet withBefore = BitSet.valueOf(bytes(in).orElseThrow());
    Changes.Recorder recorder = new Changes.Recorder();
    for (int run = 0, start = 0; run < runs; run++) {
      int end = in.readInt();
      IpcBounds.require(end > start);
      recorder.addRun(Operation.valueOf(in.readUTF()), commit(in, positions), in.readLong(), end);
      start = end;
    }
    return recorder.finish(withBefore);
  }

  private static @Nullable Signal signal(DataInputStream in, Function<byte[], Position> positions)
      throws IOException {
    return switch (in.read()) {
      case 'T' -> new Signal.Truncate(commit(in, positions), in.readLong());
      case 'S' -> new Signal.NewShape(text(in).orElseThrow());
      case 'D' -> new Signal.Drained(in.readLong());
      case 'B' -> new Signal.Barrier();
      case '-' -> null;
      default -> throw DamagedBatchException.unreadable();
    };
  }

  private static Commit commit(DataInputStream in, Function<byte[], Position> positions)
      throws IOException {
    return new Commit(bytes(in).map(positions).orElseThrow(), in.readLong());
  }

  private static List<Integer> numbers(DataInputStream in) throws IOException {
    List<Integer> numbers = new ArrayList<>();
    int count = in.readInt();
    IpcBounds.require(count >= 0);
    for (; count > 0; count--) {
      numbers.add(in.readInt());
    }
    return numbers;
  }

  private static Optional<String> text(DataInputStream in) throws IOException {
    Optional<byte[]> utf8 = bytes(in);
    utf8.ifPresent(bytes -> IpcBounds.require(Utf8.isValid(bytes, 0, bytes.length)));
    return utf8.map(bytes -> new String(bytes, UTF_8));
  }

  private static Optional<byte[]> bytes(DataInputStream in) throws IOException {
    int length = in.readInt();
    IpcBounds.require(length >= -1 && length <= in.available());
    return length < 0 ? Optional.empty() : Optional.of(in.readNBytes(length));
  }
}
