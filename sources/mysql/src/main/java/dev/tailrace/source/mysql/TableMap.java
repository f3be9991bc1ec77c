package dev.tailrace.source.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.TableId;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The log's account of a table, which has its columns' types and sizes, and no names.
 *
 * @param sizes for each column the bytes of a value; or, negated, those of the length before it
 */
record TableMap(TableId table, List<Integer> types, List<Integer> sizes) {
  static TableId name(byte[] event) {
    return name(ByteBuffer.wrap(event));
  }

  private static TableId name(ByteBuffer in) {
    return new TableId(text(in.position(BinlogEvent.HEADER + 8)), text(in));
  }

  private static String text(ByteBuffer in) {
    byte[] bytes = new byte[in.get() & 0xff];
    in.get(bytes).get();
    return new String(bytes, UTF_8);
  }

  static TableMap read(byte[] event) {
    ByteBuffer in = ByteBuffer.wrap(event);
    TableId table = name(in);
    List<Integer> types = new ArrayList<>();
    for (int count = BinlogEvent.count(in); count > 0; count--) {
      types.add(in.get() & 0xff);
    }
    // The length of what follows.
    var unused = BinlogEvent.count(in);
    return new TableMap(table, types, types.stream().map(type -> size(type, in)).toList());
  }

  private static int size(int type, ByteBuffer in) {
    return switch (type) {
      case 1, 13 -> 1;
      case 2 -> 2;
      case 9, 10, 11 -> 3;
      case 3, 7 -> 4;
      case 8, 12 -> 8;
      case 4, 5 -> in.get();
      case 17 -> 4 + (in.get() + 1) / 2;
      case 18 -> 5 + (in.get() + 1) / 2;
      case 19 -> 3 + (in.get() + 1) / 2;
      case 16 -> (in.get() + 7) / 8 + in.get();
      case 246 -> LogDecoders.decimalBytes(in.get(), in.get());
      case 140, 242, 245, 252, 255 -> -in.get();
      case 15, 141 -> (in.getShort() & 0xff) == 0 ? -1 : -2;
      // The real type comes first, and two of its bits are the top of the length, flipped.
      case 254 -> {
        int real = in.get() & 0xff;
        int low = in.get() & 0xff;
        yield (real == 247 || real == 248) ? low : (real & 0x30) == 0x30 ? -1 : -2;
      }
      default -> 0;
    };
  }

  /** Whether its first columns are these. Some indexes add hidden ones at the end. */
  boolean startsWith(Definition definition) {
    List<Definition.Attribute> columns = definition.attributes();
    return columns.size() <= types.size()
        && !sizes.contains(0)
        && IntStream.range(0, columns.size()).allMatch(i -> fits(columns.get(i), i));
  }

  private boolean fits(Definition.Attribute column, int index) {
    ColumnType type = ColumnType.of(column).orElseThrow();
    // MariaDB logs a vector as the bytes that it is.
    return (type.logged == types.get(index)
            || (type == ColumnType.VECTOR && types.get(index) == ColumnType.VARBINARY.logged))
        && (type != ColumnType.DECIMAL
            || sizes.get(index) == LogDecoders.decimalBytes(column.length(), column.scale()));
  }
}
