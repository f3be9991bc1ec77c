package dev.tailrace.builder;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.util.Text;
import org.junit.jupiter.api.AfterEach;

/**
 * Gives each test an allocator that must be empty at its end, and builders that collect batches.
 */
abstract class Fixture {
  static final TableId TABLE = new TableId("public", "t");
  static final TableSchema SCHEMA =
      new TableSchema(
          List.of(ColumnSpec.of("id", Kind.INT64), ColumnSpec.of("body", Kind.STRING)), List.of(0));

  record At(long n) implements Position {
    static At of(byte[] bytes) {
      return new At(ByteBuffer.wrap(bytes).getLong());
    }

    @Override
    public boolean covers(Position other) {
      return n >= ((At) other).n;
    }

    @Override
    public Position meet(Position other) {
      return covers(other) ? other : this;
    }

    @Override
    public String label() {
      return "%019d".formatted(n);
    }

    @Override
    public byte[] bytes() {
      return ByteBuffer.allocate(8).putLong(n).array();
    }
  }

  final RootAllocator allocator = new RootAllocator();
  final List<Batch> received = new ArrayList<>();
  private final List<AutoCloseable> owned = new ArrayList<>();

  @AfterEach
  void endsWithAnEmptyAllocator() throws Exception {
    received.forEach(Batch::close);
    for (AutoCloseable resource : owned) {
      resource.close();
    }
    assertThat(allocator.getAllocatedMemory()).isZero();
    allocator.close();
  }

  <T extends AutoCloseable> T own(T resource) {
    owned.add(resource);
    return resource;
  }

  Builder builder(TableSchema schema, BatchLimits limits) {
    return own(
        new Builder(TABLE, Part.STREAM, schema, limits, BatchPool.none(allocator), received::add));
  }

  Builder builder() {
    return builder(SCHEMA, BatchLimits.DEFAULT);
  }

  static Commit commit(long n) {
    return new Commit(new At(n), n * 1000);
  }

  static void cells(RowWriter writer, long id, String body) {
    writer.writeLong(id);
    if (body == null) {
      writer.writeNull();
    } else if (body.equals("unchanged")) {
      writer.writeUnchanged();
    } else {
      writer.writeString(body);
    }
  }

  static void row(RowWriter writer, long id, String body) {
    cells(writer, id, body);
    writer.endRow();
  }

  /** An insert, a key move that leaves a cell unchanged, and a delete, over two transactions. */
  Batch changes() {
    Builder builder = builder();
    cells(builder, 1, "one");
    builder.endRow(Operation.INSERT, commit(10), 0);
    builder.beginBefore();
    cells(builder, 2, null);
    builder.endBefore();
    cells(builder, 3, "unchanged");
    builder.endRow(Operation.UPDATE, commit(10), 1);
    cells(builder, 4, null);
    builder.endRow(Operation.DELETE, commit(20), 7);
    return builder.take();
  }

  /** Each row as text, with the values read by Arrow's own accessors. */
  static List<String> describe(Batch batch) {
    List<String> rows = new ArrayList<>();
    Changes changes = batch.changes();
    for (int row = 0; row < batch.rows(); row++) {
      String text = describe(batch.columns(), row);
      if (changes != null) {
        text =
            "%s %d/%d %s"
                    .formatted(
                        changes.operation(row),
                        ((At) changes.commit(row).position()).n(),
                        changes.ordinal(row),
                        text)
                + (changes.hasBefore(row) ? " was " + describe(batch.before(), row) : "");
      }
      rows.add(text);
    }
    return rows;
  }

  private static String describe(List<Column> columns, int row) {
    return columns.stream()
        .map(
            column -> {
              Object value =
                  column.isUnchanged(row) ? new Text("unchanged") : column.vector().getObject(row);
              return value instanceof byte[] bytes
                  ? HexFormat.of().formatHex(bytes)
                  : String.valueOf(value);
            })
        .collect(joining("|"));
  }
}
